#pragma once

// NVIDIA's numbers, as the simulator needs them. A test holds them to NVIDIA's headers.

namespace cudasim {

// The driver and cudart.
inline constexpr int kInvalidValue = 1;
inline constexpr int kOutOfMemory = 2;
inline constexpr int kNotInitialized = 3;
inline constexpr int kStubLibrary = 34;
inline constexpr int kDeviceUnavailable = 46;
inline constexpr int kNoDevice = 100;
inline constexpr int kInvalidDevice = 101;
inline constexpr int kEccUncorrectable = 214;
inline constexpr int kInvalidPtx = 218;
inline constexpr int kJitCompilerNotFound = 221;
inline constexpr int kUnsupportedPtxVersion = 222;
inline constexpr int kInvalidHandle = 400;
inline constexpr int kNotFound = 500;
inline constexpr int kNotReady = 600;
inline constexpr int kIllegalAddress = 700;
inline constexpr int kLaunchOutOfResources = 701;
inline constexpr int kLaunchTimeout = 702;
inline constexpr int kAlreadyRegistered = 712;
inline constexpr int kMisalignedAddress = 716;
inline constexpr int kLaunchFailed = 719;
inline constexpr int kNotPermitted = 800;
inline constexpr int kNotSupported = 801;
inline constexpr int kDriverMismatch = 803;
inline constexpr int kCaptureUnsupported = 900;
inline constexpr int kCaptureInvalidated = 901;
inline constexpr int kUnknown = 999;

inline constexpr int kBlasNotInitialized = 1;
inline constexpr int kBlasAllocFailed = 3;
inline constexpr int kBlasInvalidValue = 7;
inline constexpr int kBlasArchMismatch = 8;
inline constexpr int kBlasExecutionFailed = 13;
inline constexpr int kBlasInternalError = 14;
inline constexpr int kBlasNotSupported = 15;

inline constexpr int kWatchdog = 17;
inline constexpr int kIntegrated = 18;
inline constexpr int kComputeMode = 20;
inline constexpr int kPciBus = 33;
inline constexpr int kPciDevice = 34;
inline constexpr int kPciDomain = 50;
inline constexpr int kCapabilityMajor = 75;
inline constexpr int kCapabilityMinor = 76;
inline constexpr int kHostToDevice = 1;
inline constexpr int kDeviceToHost = 2;
inline constexpr unsigned kNonBlockingStream = 1;
inline constexpr unsigned kBlockingEvent = 1;
inline constexpr unsigned kRegisterMapped = 2;
inline constexpr int kRelaxedCapture = 2;
inline constexpr int kNoTranspose = 0;
inline constexpr int kTranspose = 1;

}  // namespace cudasim

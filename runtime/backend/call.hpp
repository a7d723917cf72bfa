#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace denserun {

/// Every step of the GPU path that can fail. call.cpp has their names, in this order.
enum class Call : std::uint32_t {
  kNone,
  kPrepareSelfTest,
  kLaunchBackend,
  kOpenDriver,
  kOpenLibraries,
  kFindSymbol,

  kCuInit,
  kCuDriverGetVersion,
  kCuDeviceGetCount,
  kCuDeviceGet,
  kCuDeviceGetName,
  kCuDeviceGetAttribute,
  kCuDevicePrimaryCtxRetain,
  kCuDevicePrimaryCtxRelease,
  kCuCtxSetCurrent,
  kCuThreadExchangeStreamCaptureMode,
  kCuEventSynchronize,
  kCuModuleLoadDataEx,
  kCuModuleGetFunction,
  kCuModuleUnload,
  kCuLaunchKernel,
  kCuEventQuery,
  kCuMemHostRegister,
  kCuMemHostUnregister,
  kCuMemHostGetDevicePointer,
  kCuStreamBeginCapture,
  kCuStreamEndCapture,
  kCuGraphInstantiate,
  kCuGraphLaunch,
  kCuGraphDestroy,
  kCuGraphExecDestroy,

  kCudaRuntimeGetVersion,
  kCudaMemGetInfo,
  kCudaMalloc,
  kCudaFree,
  kCudaHostAlloc,
  kCudaFreeHost,
  kCudaMemcpyAsync,
  kCudaStreamCreateWithFlags,
  kCudaStreamSynchronize,
  kCudaStreamWaitEvent,
  kCudaStreamDestroy,
  kCudaEventCreateWithFlags,
  kCudaEventRecord,
  kCudaEventDestroy,

  kCublasGetProperty,
  kCublasCreate,
  kCublasDestroy,
  kCublasSetStream,
  kCublasSetWorkspace,
  kCublasSgemm,
  kCublasSgemv,
};

/// For a CUDA call, the symbol to look up.
const char* name_of(Call call);

bool is_cublas(Call call);

// The statuses that denserun acts on. The driver and cudart share their numbers.
namespace status {
inline constexpr int kOutOfMemory = 2;
inline constexpr int kNotInitialized = 3;
inline constexpr int kStubLibrary = 34;
inline constexpr int kDeviceUnavailable = 46;
inline constexpr int kNoDevice = 100;
inline constexpr int kInvalidDevice = 101;
inline constexpr int kNotLicensed = 102;
inline constexpr int kNoBinaryForGpu = 209;
inline constexpr int kEccUncorrectable = 214;
inline constexpr int kInvalidPtx = 218;
inline constexpr int kJitCompilerNotFound = 221;
inline constexpr int kUnsupportedPtx = 222;
inline constexpr int kJitDisabled = 223;
inline constexpr int kOperatingSystem = 304;
inline constexpr int kInvalidHandle = 400;
inline constexpr int kNotFound = 500;
inline constexpr int kNotReady = 600;
inline constexpr int kLaunchTimeout = 702;
inline constexpr int kContextDestroyed = 709;
inline constexpr int kSystemNotReady = 802;
inline constexpr int kDriverMismatch = 803;
inline constexpr int kCompatNotSupported = 804;
inline constexpr int kMpsConnectionFailed = 805;
inline constexpr int kMpsRpcFailure = 806;
inline constexpr int kMpsServerNotReady = 807;
inline constexpr int kMpsMaxClients = 808;
inline constexpr int kMpsMaxConnections = 809;
inline constexpr int kUnknown = 999;
inline constexpr int kCublasNotInitialized = 1;
inline constexpr int kCublasAllocFailed = 3;
inline constexpr int kCublasArchMismatch = 8;
}  // namespace status

/// NVIDIA's name for what `call` returned. The libraries cannot be asked: the stub driver answers
/// that question with an error too.
std::string status_name(Call call, int status);

/// Whether a driver or cudart status means that only a new process can use the GPU.
bool is_sticky(int status);

}  // namespace denserun

#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace denserun {

/// Every step of the GPU path that can fail. call.cpp has their names, in this order.
enum class Call : std::uint32_t {
  kNone,
  kLaunchBackend,
  kOpenDriver,
  kOpenLibraries,
  kFindSymbol,

  kCuInit,
  kCuDriverGetVersion,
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

  kCudaRuntimeGetVersion,
  kCudaMemGetInfo,
  kCudaMalloc,
  kCudaFree,
  kCudaMemcpyAsync,
  kCudaStreamCreateWithFlags,
  kCudaStreamSynchronize,
  kCudaStreamDestroy,
  kCudaEventCreateWithFlags,
  kCudaEventRecord,
  kCudaEventDestroy,

  kCublasGetProperty,
  kCublasCreate,
  kCublasDestroy,
  kCublasSetStream,
  kCublasSgemm,
  kCublasSgemv,
};

/// For a CUDA call, the symbol to look up.
const char* name_of(Call call);

bool is_cublas(Call call);

// The statuses that denserun acts on. The driver and cudart share their numbers.
namespace status {
inline constexpr int kOutOfMemory = 2;
inline constexpr int kStubLibrary = 34;
inline constexpr int kNoDevice = 100;
inline constexpr int kUnknown = 999;
inline constexpr int kCublasNotInitialized = 1;
inline constexpr int kCublasAllocFailed = 3;
}  // namespace status

/// NVIDIA's name for what `call` returned. The libraries cannot be asked: the stub driver answers
/// that question with an error too.
std::string status_name(Call call, int status);

/// Whether a driver or cudart status means that only a new process can use the GPU.
bool is_sticky(int status);

}  // namespace denserun

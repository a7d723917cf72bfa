#include "backend/call.hpp"

#include <algorithm>
#include <array>

#include "support/text.hpp"

namespace denserun {
namespace {

constexpr std::array kCallNames{
    "",
    "",
    "",
    "dlopen",
    "dlopen",
    "dlsym",

    "cuInit",
    "cuDriverGetVersion",
    "cuDeviceGetCount",
    "cuDeviceGet",
    "cuDeviceGetName",
    "cuDeviceGetAttribute",
    "cuDevicePrimaryCtxRetain",
    "cuDevicePrimaryCtxRelease_v2",
    "cuCtxSetCurrent",
    "cuThreadExchangeStreamCaptureMode",
    "cuEventSynchronize",
    "cuModuleLoadDataEx",
    "cuModuleGetFunction",
    "cuModuleUnload",
    "cuLaunchKernel",
    "cuEventQuery",
    "cuMemHostRegister_v2",
    "cuMemHostUnregister",
    "cuMemHostGetDevicePointer_v2",
    "cuStreamBeginCapture_v2",
    "cuStreamEndCapture",
    "cuGraphInstantiate_v2",
    "cuGraphLaunch",
    "cuGraphDestroy",
    "cuGraphExecDestroy",

    "cudaRuntimeGetVersion",
    "cudaMemGetInfo",
    "cudaMalloc",
    "cudaFree",
    "cudaHostAlloc",
    "cudaFreeHost",
    "cudaMemcpyAsync",
    "cudaStreamCreateWithFlags",
    "cudaStreamSynchronize",
    "cudaStreamWaitEvent",
    "cudaStreamDestroy",
    "cudaEventCreateWithFlags",
    "cudaEventRecord",
    "cudaEventDestroy",

    "cublasGetProperty",
    "cublasCreate_v2",
    "cublasDestroy_v2",
    "cublasSetStream_v2",
    "cublasSetWorkspace_v2",
    "cublasSgemm_v2",
    "cublasSgemv_v2",
};
static_assert(kCallNames.size() == static_cast<std::size_t>(Call::kCublasSgemv) + 1);

struct CudaStatus {
  int code;
  std::string_view in_driver;   // After "CUDA_ERROR_".
  std::string_view in_runtime;  // After "cudaError".
};

constexpr auto kCudaStatuses = std::to_array<CudaStatus>({
    {1, "INVALID_VALUE", "InvalidValue"},
    {2, "OUT_OF_MEMORY", "MemoryAllocation"},
    {3, "NOT_INITIALIZED", "InitializationError"},
    {4, "DEINITIALIZED", "CudartUnloading"},
    {34, "STUB_LIBRARY", "StubLibrary"},
    {35, "", "InsufficientDriver"},
    {46, "DEVICE_UNAVAILABLE", "DevicesUnavailable"},
    {100, "NO_DEVICE", "NoDevice"},
    {101, "INVALID_DEVICE", "InvalidDevice"},
    {102, "DEVICE_NOT_LICENSED", "DeviceNotLicensed"},
    {201, "INVALID_CONTEXT", "DeviceUninitialized"},
    {209, "NO_BINARY_FOR_GPU", "NoKernelImageForDevice"},
    {214, "ECC_UNCORRECTABLE", "ECCUncorrectable"},
    {218, "INVALID_PTX", "InvalidPtx"},
    {220, "NVLINK_UNCORRECTABLE", "NvlinkUncorrectable"},
    {221, "JIT_COMPILER_NOT_FOUND", "JitCompilerNotFound"},
    {222, "UNSUPPORTED_PTX_VERSION", "UnsupportedPtxVersion"},
    {223, "JIT_COMPILATION_DISABLED", "JitCompilationDisabled"},
    {226, "CONTAINED", "Contained"},
    {304, "OPERATING_SYSTEM", "OperatingSystem"},
    {400, "INVALID_HANDLE", "InvalidResourceHandle"},
    {500, "NOT_FOUND", "SymbolNotFound"},
    {700, "ILLEGAL_ADDRESS", "IllegalAddress"},
    {701, "LAUNCH_OUT_OF_RESOURCES", "LaunchOutOfResources"},
    {702, "LAUNCH_TIMEOUT", "LaunchTimeout"},
    {709, "CONTEXT_IS_DESTROYED", "ContextIsDestroyed"},
    {710, "ASSERT", "Assert"},
    {712, "HOST_MEMORY_ALREADY_REGISTERED", "HostMemoryAlreadyRegistered"},
    {713, "HOST_MEMORY_NOT_REGISTERED", "HostMemoryNotRegistered"},
    {714, "HARDWARE_STACK_ERROR", "HardwareStackError"},
    {715, "ILLEGAL_INSTRUCTION", "IllegalInstruction"},
    {716, "MISALIGNED_ADDRESS", "MisalignedAddress"},
    {717, "INVALID_ADDRESS_SPACE", "InvalidAddressSpace"},
    {718, "INVALID_PC", "InvalidPc"},
    {719, "LAUNCH_FAILED", "LaunchFailure"},
    {721, "TENSOR_MEMORY_LEAK", "TensorMemoryLeak"},
    {800, "NOT_PERMITTED", "NotPermitted"},
    {801, "NOT_SUPPORTED", "NotSupported"},
    {802, "SYSTEM_NOT_READY", "SystemNotReady"},
    {803, "SYSTEM_DRIVER_MISMATCH", "SystemDriverMismatch"},
    {804, "COMPAT_NOT_SUPPORTED_ON_DEVICE", "CompatNotSupportedOnDevice"},
    {805, "MPS_CONNECTION_FAILED", "MpsConnectionFailed"},
    {806, "MPS_RPC_FAILURE", "MpsRpcFailure"},
    {807, "MPS_SERVER_NOT_READY", "MpsServerNotReady"},
    {808, "MPS_MAX_CLIENTS_REACHED", "MpsMaxClientsReached"},
    {809, "MPS_MAX_CONNECTIONS_REACHED", "MpsMaxConnectionsReached"},
    {810, "MPS_CLIENT_TERMINATED", "MpsClientTerminated"},
    {900, "STREAM_CAPTURE_UNSUPPORTED", "StreamCaptureUnsupported"},
    {901, "STREAM_CAPTURE_INVALIDATED", "StreamCaptureInvalidated"},
    {911, "EXTERNAL_DEVICE", "ExternalDevice"},
    {999, "UNKNOWN", "Unknown"},
});

struct CublasStatus {
  int code;
  std::string_view name;  // After "CUBLAS_STATUS_".
};

constexpr auto kCublasStatuses = std::to_array<CublasStatus>({
    {1, "NOT_INITIALIZED"},
    {3, "ALLOC_FAILED"},
    {7, "INVALID_VALUE"},
    {8, "ARCH_MISMATCH"},
    {11, "MAPPING_ERROR"},
    {13, "EXECUTION_FAILED"},
    {14, "INTERNAL_ERROR"},
    {15, "NOT_SUPPORTED"},
    {16, "LICENSE_ERROR"},
});

}  // namespace

const char* name_of(Call call) {
  const auto index = static_cast<std::size_t>(call);
  return index < kCallNames.size() ? kCallNames[index] : "";
}

bool is_cublas(Call call) { return call >= Call::kCublasGetProperty; }

std::string status_name(Call call, int status) {
  if (is_cublas(call)) {
    const auto* known = std::ranges::find(kCublasStatuses, status, &CublasStatus::code);
    return known == kCublasStatuses.end() ? cat("cuBLAS status ", status)
                                          : cat("CUBLAS_STATUS_", known->name);
  }
  const auto* known = std::ranges::find(kCudaStatuses, status, &CudaStatus::code);
  if (known == kCudaStatuses.end()) return cat("CUDA status ", status);
  const bool from_driver = call < Call::kCudaRuntimeGetVersion && !known->in_driver.empty();
  return from_driver ? cat("CUDA_ERROR_", known->in_driver) : cat("cudaError", known->in_runtime);
}

bool is_sticky(int status) {
  // NVIDIA's headers demand a new process for all but the first two, which are uncorrectable
  // hardware errors.
  constexpr std::array kSticky{214, 220, 226, 700, 702, 710, 714, 715,
                               716, 717, 718, 719, 721, 810, 911};
  return std::ranges::find(kSticky, status) != kSticky.end();
}

}  // namespace denserun

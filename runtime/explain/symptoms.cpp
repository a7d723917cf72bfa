#include "explain/symptoms.hpp"

#include <array>

namespace denserun {
namespace {

using Rank = Symptom::Rank;
using Logged = KernelEvent::Kind;

constexpr Symptom from_kernel(Logged event, Phrases phrases, std::string_view causes,
                              Rank rank = Rank::kHardware) {
  return {.phrases = phrases, .causes = causes, .rank = rank, .event = event};
}
constexpr Symptom at_start(Call call, int status, Phrases phrases, std::string_view causes) {
  return {phrases, causes, Rank::kFailure, Failure::kInitFailed, call, status};
}
constexpr Symptom at_init(int status, Phrases phrases, std::string_view causes) {
  return at_start(Call::kCuInit, status, phrases, causes);
}
constexpr Symptom in_product(int status, Phrases phrases, std::string_view causes) {
  return {phrases, causes, Rank::kFailure, Failure::kLaunchFailed, Call::kCublasSgemm, status};
}
constexpr Symptom in_wait(int status, Phrases phrases, std::string_view causes) {
  return {phrases, causes, Rank::kFailure, Failure::kContextLost, Call::kCuEventSynchronize,
          status};
}

// clang-format off
constexpr auto kSymptoms = std::to_array<Symptom>({
    from_kernel(Logged::kOffBus, "fallen off the bus; GPU is lost", "gpu_fell_off_bus pcie_errors"),
    from_kernel(Logged::kLacksPower, "necessary power cables", "gpu_lacks_power"),
    from_kernel(Logged::kNeedsReset, "Timeout waiting for RPC from GSP; GPU requires reset", "gpu_needs_reset driver_hang"),
    from_kernel(Logged::kMemoryError, "uncorrectable double bit error", "ecc_uncorrectable gpu_needs_reset"),
    from_kernel(Logged::kAdapterFailed, "RmInitAdapter failed", "adapter_init_failed gpu_needs_reset"),
    from_kernel(Logged::kVersionMismatch, "NVRM: API mismatch", "driver_kernel_mismatch"),
    from_kernel(Logged::kProgramFault, "NVRM: Xid … Graphics Exception; NVRM: Xid … MMU Fault", "context_poisoned", Rank::kFailure),
    from_kernel(Logged::kOverCurrent, "OC ALARM", "gpu_throttled", Rank::kWarning),

    at_start(Call::kCublasCreate, 1, "CUBLAS_STATUS_NOT_INITIALIZED; cuBLAS … library was not initialized; cuBLAS … not initialized",
             "handle_oom jit_cache_unusable library_version_mix gpu_quota context_poisoned library_missing jetson_wrong_library "
             "unified_memory_page_cache mps_thread_limit"),
    at_start(Call::kCublasCreate, 3, "CUBLAS_STATUS_ALLOC_FAILED; the resource allocation failed",
             "handle_oom gpu_quota handle_leak context_poisoned jetson_wrong_library library_version_mix unified_memory_page_cache"),
    at_start(Call::kCublasCreate, 0, "Could not create cudnn handle; CUDNN_STATUS_NOT_INITIALIZED; CUDNN_STATUS_ALLOC_FAILED",
             "handle_oom library_version_mix driver_too_old gpu_quota"),
    at_start(Call::kCublasCreate, 8, "CUBLAS_STATUS_ARCH_MISMATCH; requires an architectural feature absent",
             "gpu_arch_dropped library_older_than_gpu"),
    in_product(7, "CUBLAS_STATUS_INVALID_VALUE; unsupported value or parameter was passed",
               "library_version_mix cublas_gemv_large_dim cublas_index_overflow"),
    in_product(13, "CUBLAS_STATUS_EXECUTION_FAILED; the GPU program failed to execute; the function failed to launch on the GPU",
               "library_older_than_gpu context_poisoned cublas_index_overflow jetson_wrong_library cublas_gemv_large_dim"),
    in_product(14, "CUBLAS_STATUS_INTERNAL_ERROR; CUBLAS_STATUS_MAPPING_ERROR", "context_poisoned handle_oom library_older_than_gpu"),
    in_product(15, "CUBLAS_STATUS_NOT_SUPPORTED", "cublas_gemv_not_supported library_version_mix gpu_arch_dropped"),
    at_start(Call::kOpenLibraries, 0, "libcublas … undefined symbol; undefined symbol: cublas; symbol … not defined in file libcublas",
             "library_version_mix"),

    {"CUDA_ERROR_OUT_OF_MEMORY; cudaErrorMemoryAllocation; CUDA … out of memory; out of memory … CUDA; GPU … ran out of memory; "
     "OOM when allocating … GPU; NvMapMemAlloc",
     "batch_oom weights_oom handle_oom gpu_quota jetson_nvmap_alloc unified_memory_page_cache va_reservation_too_large "
     "asan_shadow_gap address_space_limit", Rank::kFailure, Failure::kOutOfMemory, Call::kCudaMalloc, 2},
    at_init(3, "CUDA_ERROR_NOT_INITIALIZED; cudaErrorInitializationError; CUDA … initialization error; CUDA driver initialization failed; "
               "re-initialize CUDA in forked", "fork_after_init uvm_hmm_init_bug mig_no_instance"),
    at_init(4, "CUDA_ERROR_DEINITIALIZED; cudaErrorCudartUnloading; CUDA … driver shutting down", "teardown_order"),
    at_init(34, "CUDA_ERROR_STUB_LIBRARY; cudaErrorStubLibrary; driver is a stub library", "stub_driver"),
    at_init(35, "cudaErrorInsufficientDriver; driver version is insufficient; NVIDIA driver on your system is too old",
            "driver_too_old gpu_not_in_container driver_not_in_container no_gpu driver_kernel_mismatch"),
    at_start(Call::kOpenDriver, 0, "libcuda.so … cannot open shared object; libnvidia-ml.so … cannot open shared object; Found no NVIDIA driver",
             "no_gpu gpu_not_in_container driver_not_in_container"),
    at_init(0, "couldn't communicate with the NVIDIA driver; Module nvidia not found; NVML … driver not loaded",
            "kernel_module_missing gpu_bound_elsewhere no_gpu"),
    at_start(Call::kCuDevicePrimaryCtxRetain, 46, "CUDA_ERROR_DEVICE_UNAVAILABLE; cudaErrorDevicesUnavailable; CUDA … busy or unavailable",
             "exclusive_mode_busy vgpu_unlicensed mps_unreachable compute_mode_prohibited"),
    at_init(100, "CUDA_ERROR_NO_DEVICE; cudaErrorNoDevice; no CUDA-capable device; No CUDA GPUs are available",
            "visible_devices_invalid gpu_not_in_container kernel_module_missing device_permission driver_kernel_mismatch "
            "driver_not_ready_at_boot container_device_revoked wsl_wrong_libcuda mig_no_instance device_node_missing device_denied "
            "adapter_init_failed gpu_lacks_power gpu_bound_elsewhere other_gpu_failed no_gpu"),
    at_init(101, "CUDA_ERROR_INVALID_DEVICE; cudaErrorInvalidDevice; invalid device ordinal", "device_index_invalid visible_devices_invalid"),
    at_init(102, "CUDA_ERROR_DEVICE_NOT_LICENSED; cudaErrorDeviceNotLicensed; valid Grid license; vGPU … Unlicensed", "vgpu_unlicensed"),
    at_start(Call::kCuModuleLoadDataEx, 209, "CUDA_ERROR_NO_BINARY_FOR_GPU; cudaErrorNoKernelImageForDevice; no kernel image is available; "
             "is not compatible with the current PyTorch", "library_older_than_gpu gpu_arch_dropped gpu_too_old ptx_rejected"),
    in_wait(214, "CUDA_ERROR_ECC_UNCORRECTABLE; cudaErrorECCUncorrectable; uncorrectable ECC error", "ecc_uncorrectable"),
    at_start(Call::kCuModuleLoadDataEx, 218, "CUDA_ERROR_INVALID_PTX; cudaErrorInvalidPtx; PTX JIT compilation failed",
             "ptx_rejected ptx_newer_than_driver gpu_too_old"),
    at_start(Call::kCuModuleLoadDataEx, 221, "CUDA_ERROR_JIT_COMPILER_NOT_FOUND; cudaErrorJitCompilerNotFound; "
             "PTX JIT compiler library not found; CUDA_ERROR_JIT_COMPILATION_DISABLED", "ptx_jit_unavailable"),
    at_start(Call::kCuModuleLoadDataEx, 222, "CUDA_ERROR_UNSUPPORTED_PTX_VERSION; cudaErrorUnsupportedPtxVersion; unsupported toolchain",
             "ptx_newer_than_driver"),
    at_init(304, "CUDA_ERROR_OPERATING_SYSTEM; cudaErrorOperatingSystem; OS call failed", "sandbox_blocks_driver host_process_limit"),
    in_wait(400, "CUDA_ERROR_INVALID_HANDLE; cudaErrorInvalidResourceHandle; invalid resource handle; CUDA_ERROR_CONTEXT_IS_DESTROYED; "
            "CUDA … context is destroyed; CUDA_ERROR_INVALID_CONTEXT; invalid device context", "context_reset_or_switched"),
    at_init(500, "CUDA_ERROR_NOT_FOUND; named symbol not found", "driver_not_in_container"),
    in_wait(700, "CUDA_ERROR_ILLEGAL_ADDRESS; cudaErrorIllegalAddress; illegal memory access",
            "context_poisoned cublas_index_overflow cublas_sgemm_out_of_bounds"),
    in_wait(702, "CUDA_ERROR_LAUNCH_TIMEOUT; cudaErrorLaunchTimeout; launch timed out", "watchdog_timeout context_poisoned"),
    in_wait(710, "CUDA_ERROR_ASSERT; cudaErrorAssert; device-side assert; CUDA … misaligned address; illegal instruction was encountered",
            "context_poisoned"),
    in_wait(719, "CUDA_ERROR_LAUNCH_FAILED; cudaErrorLaunchFailure; unspecified launch failure",
            "context_poisoned gpu_fell_off_bus uvm_broken_after_suspend gpu_needs_reset pcie_errors"),
    at_init(800, "CUDA_ERROR_NOT_PERMITTED; cudaErrorNotPermitted; CUDA error … operation not permitted; "
                 "Failed to initialize NVML: Unknown Error; Failed to initialize NVML: Insufficient",
            "container_device_revoked device_denied device_permission"),
    at_init(801, "CUDA_ERROR_NOT_SUPPORTED; cudaErrorNotSupported; CUDA … operation not supported; NvRmMemInit … Permission denied",
            "device_permission vgpu_unlicensed jetson_wrong_library"),
    at_init(802, "CUDA_ERROR_SYSTEM_NOT_READY; cudaErrorSystemNotReady; system not yet initialized", "fabric_manager_down"),
    at_init(803, "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH; cudaErrorSystemDriverMismatch; unsupported display driver",
            "compat_lib_stale driver_kernel_mismatch"),
    at_init(804, "CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE; cudaErrorCompatNotSupportedOnDevice; forward compatibility was attempted",
            "compat_lib_unsupported_gpu driver_kernel_mismatch"),
    at_init(805, "CUDA_ERROR_MPS_CONNECTION_FAILED; cudaErrorMpsConnectionFailed; MPS client failed to connect; CUDA_ERROR_MPS_RPC_FAILURE",
            "mps_unreachable"),
    at_init(807, "CUDA_ERROR_MPS_SERVER_NOT_READY; cudaErrorMpsServerNotReady; MPS server is not ready; CUDA_ERROR_MPS_MAX", "mps_server_busy"),
    at_init(999, "CUDA_ERROR_UNKNOWN; cudaErrorUnknown; CUDA … unknown error",
            "uvm_broken_after_suspend uvm_missing gpu_fell_off_bus device_node_stale other_gpu_failed gpu_needs_reset compute_mode_prohibited "
            "driver_kernel_mismatch"),

    {"Driver/library version mismatch; does not match DSO", "driver_kernel_mismatch", Rank::kWarning, Failure::kInitFailed, Call::kCuInit},
    {"libcublas … cannot open shared object; libcudart … cannot open shared object; libcudnn … cannot open shared object; Could not load dynamic library 'libcublas; "
     "Could not load dynamic library 'libcudart; Cannot dlopen some GPU libraries", "library_missing", Rank::kWarning,
     Failure::kInitFailed, Call::kOpenLibraries},
    {"model requires more system memory", "weights_oom unified_memory_page_cache", Rank::kWarning, Failure::kOutOfMemory},
    {"peer access is already enabled; cudaErrorPeerAccessAlreadyEnabled", "stale_last_error", Rank::kWarning},
    {"will be jit-compiled from PTX", "jit_slow_start library_older_than_gpu", Rank::kWarning},
    {"Floating point exception; SIGFPE", "cublas_host_crash", Rank::kWarning, Failure::kCrash, Call::kCublasSgemm},
    {"Blas … launch failed; failed to create cublas handle; without BLAS support; failed to run cuBLAS routine",
     "handle_oom library_older_than_gpu gpu_quota cublas_gemv_large_dim jit_cache_unusable library_missing", Rank::kConsequence,
     Failure::kLaunchFailed, Call::kCublasSgemm},
    {"Segmentation fault; SIGSEGV; segfault at", "driver_crash_on_init interposer_crash mps_unreachable teardown_order", Rank::kConsequence,
     Failure::kCrash, Call::kCuInit},
});

constexpr auto kClues = std::to_array<Clue>({
    {"Jetson; Tegra; Orin; AGX Xavier; Xavier NX; Device … Xavier; JetPack; L4T; NvMap; NvRm; NVIDIA Thor",
     "jetson_wrong_library jetson_nvmap_alloc unified_memory_page_cache device_permission", "a Jetson"},
    {"NvMapMemAlloc", "jetson_nvmap_alloc", "a refusal by NvMap"},
    {"NVIDIA GB10", "unified_memory_page_cache", "a GPU that shares the host's memory"},
    {"cuMemAddressReserve", "va_reservation_too_large", "a reservation of addresses"},
    {"AddressSanitizer; libasan; -fsanitize=address", "asan_shadow_gap", "AddressSanitizer"},
    {"ulimit -v; RLIMIT_AS", "address_space_limit", "a limit on address space"},
    {"HAMi-core; libvgpu; fractional-gpu; fractional GPU; GPU_MEM_LIMIT; CUDA_DEVICE_MEMORY_LIMIT", "gpu_quota interposer_crash", "a layer that shares the GPU"},
    {"failed to allocate … CUDA_ERROR_OUT_OF_MEMORY", "handle_oom", "that the memory is spent"},
    {"Tried to allocate; OOM when allocating", "batch_oom weights_oom", "that a tensor found no room"},
    {"Driver/library version mismatch; does not match DSO", "driver_kernel_mismatch", "that the driver's two parts differ"},
    {"ComputeCache; /.nv/", "jit_cache_unusable jit_slow_start", "the JIT cache"},
    {"/compat/; cuda-compat", "compat_lib_stale compat_lib_unsupported_gpu", "a forward-compatibility driver"},
    {"/stubs/", "stub_driver", "the toolkit's stubs"},
    {"libcublas … cannot open shared object; Could not load dynamic library 'libcublas", "library_missing", "that cuBLAS was not found"},
    {"/wsl/; WSL2; microsoft-standard; /mnt/c/; /dev/dxg", "wsl_wrong_libcuda driver_crash_on_init", "WSL"},
    {"forked; ForkPoolWorker; ForkProcess; popen_fork; DataLoader worker; gunicorn", "fork_after_init", "a forked process"},
    {"MIG mode; MIG device; MIG 1g; MIG-", "mig_no_instance", "MIG"},
    {"nvidia-mps; CUDA_MPS; nvidia-cuda-mps", "mps_unreachable mps_thread_limit", "MPS"},
    {"E. Process; EXCLUSIVE_PROCESS", "exclusive_mode_busy", "exclusive mode"},
    {"NVIDIA GRID; nvidia-gridd; vGPU; Unlicensed", "vgpu_unlicensed", "a virtual GPU"},
    {"CUDA_VISIBLE_DEVICES=; CUDA_VISIBLE_DEVICES is set", "visible_devices_invalid", "CUDA_VISIBLE_DEVICES", true},
    {"Permission denied", "device_permission jit_cache_unusable", "a refused permission", true},
    {"/proc/driver/nvidia/version does not exist", "kernel_module_missing no_gpu", "that the kernel's module is absent"},
    {"/dev/nvidia0 does not exist", "gpu_not_in_container device_node_missing", "that the device node is absent"},
    {"nvidia-uvm; nvidia_uvm", "uvm_missing uvm_hmm_init_bug", "the nvidia-uvm module", true},
    {"PM: suspend; nvidia-suspend; nvidia-resume", "uvm_broken_after_suspend", "a suspend"},
    {"nouveau; vfio-pci", "gpu_bound_elsewhere", "another kernel driver"},
    {"AER: Uncorrect; PCIe Bus Error", "pcie_errors", "errors on the PCI link", true},
    {"docker; podman; container; kubernetes", "gpu_not_in_container driver_not_in_container container_device_revoked", "a container", true},
    {"__run_exit_handlers; __cxa_finalize; __call_tls_dtors; cublasDestroy", "teardown_order", "clean-up at exit"},
    {"in cuInit", "driver_crash_on_init", "a crash in cuInit"},
    {"Assertion … failed … block: [; block: [ … Assertion", "context_poisoned", "a kernel's failed assertion"},
});

constexpr auto kForeignCauses = std::to_array<ForeignCause>({
    {"fork_after_init", "the process is a fork of one that had already started CUDA",
     "Start workers with spawn, or keep CUDA out of the parent until it has forked."},
    {"handle_leak", "cuBLAS handles are made for each thread or call, and never destroyed",
     "Watch whether the program's GPU memory grows. If so, keep a fixed pool of handles."},
    {"cublas_index_overflow", "an operand has 2^31 elements or more, which some of cuBLAS's kernels cannot index",
     "Split the product into smaller ones."},
    {"va_reservation_too_large", "the program reserves more addresses than this GPU has, however much memory is free",
     "Have it reserve less, or build it without its virtual memory pool."},
    {"stale_last_error", "a harmless error was left in cudart's last-error slot, and a later call is blamed",
     "Clear it with cudaGetLastError where it arises."},
    {"teardown_order", "a destructor calls CUDA after that has shut down at exit",
     "Release CUDA's objects before main returns, or never."},
});
// clang-format on

}  // namespace

std::span<const Symptom> symptoms() { return kSymptoms; }
std::span<const Clue> clues() { return kClues; }
std::span<const ForeignCause> foreign_causes() { return kForeignCauses; }

}  // namespace denserun

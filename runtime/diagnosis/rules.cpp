// Every cause that denserun can tell from evidence. docs/troubleshooting.md follows this table.

#include "diagnosis/rules.hpp"

#include <array>
#include <cerrno>
#include <csignal>

#include "diagnosis/diagnose.hpp"
#include "support/text.hpp"

namespace denserun {
namespace {

constexpr std::uint64_t kJustBootedSeconds = 120;

bool is(const Case& c, Failure failure) { return c.fault.failure == failure; }

/// The driver or cudart returned one of these.
bool cuda_gave(const Case& c, auto... statuses) {
  return !is_cublas(c.fault.call) && ((c.fault.status == statuses) || ...);
}
bool init_gave(const Case& c, auto... statuses) {
  return c.fault.call == Call::kCuInit && cuda_gave(c, statuses...);
}
bool create_gave(const Case& c, auto... statuses) {
  return c.fault.call == Call::kCublasCreate && ((c.fault.status == statuses) || ...);
}
bool could_not_open(const Case& c, Call what) {
  return c.fault.call == what && is(c, Failure::kInitFailed);
}
bool no_device(const Case& c) { return init_gave(c, status::kNoDevice); }
bool crashed(const Case& c) {
  return is(c, Failure::kCrash) && c.fault.signal != 0 && c.fault.signal != SIGKILL;
}
bool hung_in_cuda(const Case& c) {
  return is(c, Failure::kTimeout) && c.fault.call != Call::kNone && c.fault.signal == 0;
}
bool on_tegra(const Case& c) { return !c.host.tegra_release.empty(); }
bool uses_compat_driver(const Case& c) { return contains(c.device.driver_file.view(), "/compat"); }

/// Tegra and WSL have neither the usual kernel module nor its device nodes.
bool needs_module(const Case& c) { return c.host.has_pci_gpu && !on_tegra(c) && !c.host.in_wsl; }

bool memory_is_low(const Case& c) {
  return c.device.total_bytes != 0 && c.device.free_bytes < kRoomForHandle;
}
bool start_gave_oom(const Case& c) {
  return is(c, Failure::kInitFailed) && cuda_gave(c, status::kOutOfMemory);
}

/// cublasCreate reports a lack of memory in two ways, and gives both for other reasons too.
bool create_failed(const Case& c) {
  return create_gave(c, status::kCublasNotInitialized, status::kCublasAllocFailed);
}
bool start_lacked_memory(const Case& c) {
  return (create_failed(c) && memory_is_low(c)) ||
         (start_gave_oom(c) && c.fault.call != Call::kCuInit);
}
bool allocation_failed(const Case& c) {
  return is(c, Failure::kOutOfMemory) && c.fault.call != Call::kNone;
}
bool host_has_room(const Case& c) {
  return c.host.available_memory > c.fault.requested_bytes + 2 * kRoomForHandle;
}

/// A failure of cuBLAS that is not explained by a lack of memory.
bool cublas_misbehaved(const Case& c) {
  return create_failed(c) || is(c, Failure::kLaunchFailed) || is(c, Failure::kWrongResult) ||
         (is(c, Failure::kInitFailed) && c.fault.call == Call::kNone);
}

constexpr auto kLasting = Rule::kLasting;
constexpr auto kCatchAll = Rule::kCatchAll;

// clang-format off
constexpr auto kRules = std::to_array<Rule>({
    {kSlowCause,
     [](const Case& c) { return c.fault.is_only_slow; },
     "the GPU takes far longer than it did, or than the calls' deadlines allow", "gpu",
     "Look with nvidia-smi for another process on the GPU, and with `nvidia-smi -q -d PERFORMANCE` for throttling. "
     "If it has never been fast enough for these calls, set gpu.mode = \"auto\"."},
    {"worker_unavailable",
     [](const Case& c) { return c.fault.call == Call::kLaunchBackend; },
     "the process or thread that runs CUDA could not be started", "",
     "Put the denserun-worker of this build beside the library, or set gpu.worker_path. If it timed out, raise "
     "gpu.startup_timeout."},
    {"worker_killed",
     [](const Case& c) { return c.fault.signal == SIGKILL; },
     "something killed the worker, as the kernel does when the host runs out of memory", "mem_available_mib",
     "Look for `Out of memory` in dmesg. If it is there, raise the memory limit of the service or container."},
    {"worker_stopped",
     [](const Case& c) { return is(c, Failure::kTimeout) && c.fault.signal != 0; },
     "a signal stopped the worker, and the GPU is not to blame", "",
     "Find what stops denserun-worker, such as a script that pauses processes by name."},
    {"self_test_inconclusive",
     [](const Case& c) { return c.fault.call == Call::kPrepareSelfTest; },
     "this model's answers to its sample rows are NaN, constant or decided by rounding, so a wrong GPU would pass too",
     "", "Export the model with an output that rounding does not decide, such as its scores, or set its mode to \"off\".",
     kLasting},
    {"gpu_fell_off_bus",
     [](const Case& c) {
       return c.host.gpu_is_off_bus && (no_device(c) || cuda_gave(c, status::kUnknown) || is_fatal(c.fault.failure));
     },
     "a GPU no longer answers on the PCI bus", "pci_registers gpu",
     "Confirm with `dmesg | grep 'Xid.*79'`. Check the power supply and cooling, and reboot.", kLasting},

    // Finding the driver.
    {"gpu_not_in_container",
     [](const Case& c) {
       return c.host.in_container && c.host.has_pci_gpu && c.host.device_node.empty() &&
              (could_not_open(c, Call::kOpenDriver) || no_device(c));
     },
     "the machine has a GPU, but this container was not given it", "container nvidia_device",
     "Start the container with `--gpus all`, or request nvidia.com/gpu in Kubernetes.", kLasting},
    {"stub_driver",
     [](const Case& c) { return init_gave(c, status::kStubLibrary); },
     "the libcuda that was found is the toolkit's stub, which is only for linking", "driver_path",
     "Take {driver_path} off the library path (LD_LIBRARY_PATH), and install NVIDIA's driver.", kLasting},
    {"compat_lib_unsupported_gpu",
     [](const Case& c) { return uses_compat_driver(c) && cuda_gave(c, status::kCompatNotSupported); },
     "a forward-compatibility libcuda is loaded, and this GPU does not support that", "driver_file kernel_module",
     "Remove {driver_file} (the cuda-compat package), or upgrade the host's driver.", kLasting},
    {"compat_lib_stale",
     [](const Case& c) { return uses_compat_driver(c) && cuda_gave(c, status::kDriverMismatch); },
     "a forward-compatibility libcuda hides the host's own driver", "driver_file kernel_module",
     "Take the folder of {driver_file} out of /etc/ld.so.conf.d and LD_LIBRARY_PATH, and run `ldconfig`.", kLasting},
    {"wsl_wrong_libcuda",
     [](const Case& c) { return no_device(c) && c.host.in_wsl && !contains(c.device.driver_file.view(), "/wsl/"); },
     "a Linux driver's libcuda is loaded in place of WSL's", "driver_file",
     "Uninstall the Linux NVIDIA driver inside WSL, or put /usr/lib/wsl/lib first in LD_LIBRARY_PATH.", kLasting},

    // Reaching the GPU.
    {"device_index_invalid",
     [](const Case& c) { return c.fault.call == Call::kCuDeviceGet && cuda_gave(c, status::kInvalidDevice); },
     "there is no GPU of the number in gpu.device", "cuda_visible_devices",
     "Lower gpu.device. It counts from 0 among the GPUs that CUDA_VISIBLE_DEVICES leaves.", kLasting},
    {"device_permission",
     [](const Case& c) { return c.host.device_node_error == EACCES && is(c, Failure::kInitFailed) && c.fault.status != 0; },
     "this user may not open the GPU's device node", "device_node",
     "Add the user to the group that `ls -l {device_node}` shows, usually with `usermod -aG video`.", kLasting},
    {"container_device_revoked",
     [](const Case& c) { return c.host.device_node_error == EPERM && is(c, Failure::kInitFailed) && c.fault.status != 0; },
     "the container's access to the GPU was withdrawn, as a systemd reload does", "device_node container",
     "Recreate the container. To prevent it, use the cgroupfs driver or CDI devices.", kLasting},
    {"driver_not_ready_at_boot",
     [](const Case& c) {
       return init_gave(c, status::kNoDevice, status::kUnknown) && needs_module(c) && !c.host.has_uvm_node &&
              c.host.uptime_seconds > 0 && c.host.uptime_seconds < kJustBootedSeconds;
     },
     "the machine has just booted, and the driver is not up yet", "uptime_s uvm_node",
     "The probe will pick it up. To avoid the gap, start the service After=nvidia-persistenced.service."},
    {"kernel_module_missing",
     [](const Case& c) { return no_device(c) && needs_module(c) && c.host.module_version.empty(); },
     "there is a GPU, but NVIDIA's kernel module is not loaded", "nvidia_device",
     "Run `modprobe nvidia`. If that fails after a kernel upgrade, run `dkms autoinstall`.", kLasting},
    {"driver_kernel_mismatch",
     [](const Case& c) {
       const std::string release = libcuda_release(c.device);
       const bool differ = !release.empty() && !c.host.module_version.empty() && release != c.host.module_version;
       return !uses_compat_driver(c) &&
              (cuda_gave(c, status::kDriverMismatch, status::kCompatNotSupported) || (no_device(c) && differ));
     },
     "libcuda and the loaded kernel module are of different driver releases", "libcuda_release kernel_module",
     "Reboot: libcuda is {libcuda_release} and the module is {kernel_module}. Hold the driver's packages.", kLasting},
    {"visible_devices_invalid",
     [](const Case& c) {
       return c.host.visible_devices && c.host.visible_devices != "0" &&
              init_gave(c, status::kNoDevice, status::kInvalidDevice) && c.host.has_nvidia_device;
     },
     "CUDA_VISIBLE_DEVICES names no usable GPU, which may be deliberate", "cuda_visible_devices",
     "Unset CUDA_VISIBLE_DEVICES (now \"{cuda_visible_devices}\"), or set it from `nvidia-smi -L`.", kLasting},
    {"uvm_hmm_init_bug",
     [](const Case& c) {
       return init_gave(c, status::kNotInitialized) && c.host.hmm_is_enabled &&
              (c.host.module_version.starts_with("57") || c.host.module_version.starts_with("580"));
     },
     "this driver's HMM support can break cuInit", "kernel_module",
     "Put `options nvidia_uvm uvm_disable_hmm=1` in /etc/modprobe.d, and reload nvidia_uvm.", kLasting},
    {"mig_no_instance",
     [](const Case& c) { return init_gave(c, status::kNoDevice, status::kNotInitialized) && c.host.mig_is_empty; },
     "a GPU has no MIG instance, and is probably in MIG mode", "kernel_module",
     "Make one with `nvidia-smi mig -cgi PROFILE -C`, or turn MIG off with `nvidia-smi -mig 0`.", kLasting},
    {"uvm_missing",
     [](const Case& c) { return init_gave(c, status::kUnknown) && needs_module(c) && !c.host.has_uvm_node; },
     "/dev/nvidia-uvm does not exist", "uvm_node container",
     "Run `nvidia-modprobe -u -c=0` on the host, and pass /dev/nvidia-uvm into any container.", kLasting},
    {"uvm_broken_after_suspend",
     [](const Case& c) { return cuda_gave(c, status::kUnknown) && c.host.has_uvm_node && c.host.suspends > 0; },
     "the machine has been suspended, which can break the nvidia_uvm module", "suspends",
     "Run `rmmod nvidia_uvm && modprobe nvidia_uvm`."},
    {"sandbox_blocks_driver",
     [](const Case& c) { return cuda_gave(c, status::kOperatingSystem) && c.host.has_seccomp; },
     "a sandbox refuses a system call that the driver needs", "container",
     "Let the seccomp profile pass memfd_create, and allow writes to /proc/self/task.", kLasting},
    {"fabric_manager_down",
     [](const Case& c) { return cuda_gave(c, status::kSystemNotReady); },
     "the NVSwitch fabric is not set up", "kernel_module",
     "Run `systemctl start nvidia-fabricmanager`, of the same release as the driver ({kernel_module})."},
    {"exclusive_mode_busy",
     [](const Case& c) { return cuda_gave(c, status::kDeviceUnavailable) && c.device.compute_mode != 0; },
     "the GPU is in exclusive mode, and another process has it", "gpu compute_mode mps_pipe",
     "Stop that process (`nvidia-smi` lists it), or share the GPU with `nvidia-smi -c DEFAULT`. "
     "If it is this very program, using CUDA itself, set gpu.isolation = \"thread\"."},
    {"vgpu_unlicensed",
     [](const Case& c) { return cuda_gave(c, status::kDeviceUnavailable) && c.host.has_vgpu_software; },
     "this virtual GPU probably has no licence", "gpu",
     "Check `nvidia-smi -q | grep -i license` and the nvidia-gridd service.", kLasting},
    {"mps_unreachable",
     [](const Case& c) {
       const bool unresponsive = (hung_in_cuda(c) || crashed(c)) && c.device.stage < Stage::kContext;
       return cuda_gave(c, status::kMpsConnectionFailed) ||
              (!c.host.mps_pipe.empty() && (unresponsive || cuda_gave(c, status::kDeviceUnavailable)));
     },
     "the MPS server cannot be reached", "mps_pipe container",
     "Run as the MPS server's user and, in a container, with `--ipc=host`."},
    {"no_gpu",
     [](const Case& c) { return could_not_open(c, Call::kOpenDriver) || (no_device(c) && !c.host.has_nvidia_device); },
     "this machine has no NVIDIA GPU or no NVIDIA driver", "nvidia_device",
     "Install NVIDIA's driver. If the CPU is what you want, set gpu.mode = \"off\" to silence this.",
     kLasting | kCatchAll},

    // The libraries.
    {"driver_too_old",
     [](const Case& c) { return c.device.unsuitable_major > c.device.driver_version / 1000; },
     "the installed CUDA libraries are newer than the driver", "driver_version installed_cuda",
     "Upgrade the driver to one for CUDA {installed_cuda}, or install cudart and cuBLAS of CUDA {driver_major}.", kLasting},
    {"gpu_arch_dropped",
     [](const Case& c) {
       return (c.device.unsuitable_major != 0 && library_dropped_gpu(c.device.unsuitable_major, c.device)) ||
              (create_gave(c, status::kCublasArchMismatch) && !library_predates_gpu(c.device));
     },
     "the installed CUDA libraries no longer support this GPU", "gpu compute_capability installed_cuda cublas_version",
     "Install cudart and cuBLAS of an older CUDA that supports capability {compute_capability}.", kLasting},
    {"library_version_mix",
     [](const Case& c) {
       return (c.device.libraries_are_mixed && cublas_misbehaved(c)) ||
              (could_not_open(c, Call::kOpenLibraries) && contains(c.fault.detail.view(), "symbol"));
     },
     "cuBLAS and cuBLASLt come from different installs", "cublas_path cublaslt_path",
     "Fix LD_LIBRARY_PATH so that both come from one folder, or name it in gpu.library_dirs.", kLasting},
    {"library_missing",
     [](const Case& c) { return could_not_open(c, Call::kOpenLibraries); },
     "the driver sees the GPU, but cudart or cuBLAS cannot be loaded", "gpu driver_version",
     "Install cudart and cuBLAS of CUDA {driver_major} (in a container, use a CUDA runtime image; for Python, "
     "NVIDIA's wheels will do), or name their folder in gpu.library_dirs.", kLasting | kCatchAll},
    {"jetson_wrong_library",
     [](const Case& c) { return on_tegra(c) && contains(c.device.cublas_path.view(), "sbsa") && cublas_misbehaved(c); },
     "this cuBLAS is built for Arm servers, and does not work on a Jetson", "tegra_release cublas_path",
     "Use the cuBLAS of JetPack for L4T {tegra_release} in place of {cublas_path}.", kLasting},

    // Memory.
    {"asan_shadow_gap",
     [](const Case& c) { return start_gave_oom(c) && c.host.asan_guards_gap; },
     "AddressSanitizer guards addresses that the driver needs", "",
     "Set ASAN_OPTIONS=protect_shadow_gap=0.", kLasting},
    {"address_space_limit",
     [](const Case& c) { return start_gave_oom(c) && c.host.address_space_limit != 0; },
     "a limit on address space leaves the driver too little to reserve", "address_space_mib",
     "Lift the limit of {address_space_mib} MiB: `ulimit -v unlimited`, or LimitAS=infinity.", kLasting},
    {"gpu_quota",
     [](const Case& c) { return start_lacked_memory(c) && !c.host.memory_quota.empty(); },
     "this process's GPU memory quota leaves too little to start cuBLAS", "free_mib total_mib quota",
     "Raise the quota ({quota}), or stop whatever else is using it."},
    {"unified_memory_page_cache",
     [](const Case& c) {
       return (start_lacked_memory(c) || allocation_failed(c)) && c.device.is_integrated && memory_is_low(c) &&
              host_has_room(c);
     },
     "the file cache holds the memory that this GPU shares with the CPU", "free_mib mem_available_mib",
     "Run `sync && sysctl vm.drop_caches=3`."},
    {"jetson_nvmap_alloc",
     [](const Case& c) { return allocation_failed(c) && on_tegra(c) && !memory_is_low(c) && host_has_room(c); },
     "Jetson's NvMap allocator refuses memory that is free", "tegra_release free_mib mem_available_mib uptime_s",
     "Reboot, and lower gpu.max_batch_rows. L4T 36.4.7 is known for this; yours is {tegra_release}."},
    {"handle_oom", start_lacked_memory,
     "too little GPU memory is free to start cuBLAS", "free_mib total_mib",
     "Find what holds the memory with nvidia-smi; stop it or turn off its preallocation.", kCatchAll},
    {"batch_oom",
     [](const Case& c) { return is(c, Failure::kOutOfMemory) && c.fault.rows > 0; },
     "a batch of this size does not fit in memory", "free_mib total_mib quota",
     "Free some memory, or lower gpu.max_batch_rows. Raise gpu.memory_limit if the evidence names it.", kCatchAll},
    {"weights_oom",
     [](const Case& c) { return is(c, Failure::kOutOfMemory) && c.fault.rows == 0; },
     "the model itself does not fit in GPU memory", "free_mib total_mib quota",
     "Free GPU memory, or set this model's mode to \"off\". Raise gpu.memory_limit if the evidence names it.", kCatchAll},

    // cuBLAS and the kernels.
    {"library_older_than_gpu",
     [](const Case& c) { return library_predates_gpu(c.device) && !is(c, Failure::kOutOfMemory); },
     "this cuBLAS has no code for this GPU, so it stalls, fails or miscalculates",
     "gpu compute_capability driver_version cublas_version cublas_path",
     "Install cudart and cuBLAS of CUDA {driver_version}, which this driver supports.", kLasting},
    {"mps_thread_limit",
     [](const Case& c) {
       return create_failed(c) && c.device.capability == 90 && c.device.cublas_version.major == 12 &&
              c.device.cublas_version.minor <= 3 && !c.host.mps_thread_percentage.empty() &&
              c.host.mps_thread_percentage != "100";
     },
     "CUDA 12.2's cuBLAS cannot start on Hopper under an MPS thread limit", "cublas_version mps_thread_percentage",
     "Upgrade to CUDA 12.3 Update 1, or unset CUDA_MPS_ACTIVE_THREAD_PERCENTAGE.", kLasting},
    {"jit_cache_unusable",
     [](const Case& c) {
       return create_gave(c, status::kCublasNotInitialized) && c.device.total_bytes != 0 &&
              !c.host.jit_cache_problem.empty();
     },
     "the driver cannot write its cache of compiled kernels", "free_mib jit_cache jit_cache_problem",
     "Delete {jit_cache} or give it to this user, or set CUDA_CACHE_PATH to a writable folder.", kLasting},
    {"jit_slow_start",
     [](const Case& c) {
       return hung_in_cuda(c) && c.fault.rows == 0 && c.device.stage >= Stage::kContext &&
              c.device.stage < Stage::kKernels && (c.host.jit_cache_is_off || !c.host.jit_cache_problem.empty());
     },
     "with no cache, the driver compiles its kernels again at every start", "jit_cache jit_cache_problem",
     "Unset CUDA_CACHE_DISABLE, point CUDA_CACHE_PATH to a lasting folder, and raise gpu.startup_timeout."},
    {"ptx_newer_than_driver",
     [](const Case& c) { return cuda_gave(c, status::kUnsupportedPtx); },
     "the driver is too old for denserun's kernels", "driver_version",
     "Upgrade the driver from CUDA {driver_version} to one for CUDA 10.2 or later.", kLasting},
    {"ptx_jit_unavailable",
     [](const Case& c) { return cuda_gave(c, status::kJitCompilerNotFound, status::kJitDisabled); },
     "the driver's PTX compiler is missing or turned off", "driver_file container",
     "Install libnvidia-ptxjitcompiler.so.1 beside {driver_file}, and unset CUDA_DISABLE_PTX_JIT.", kLasting},
    {"tf32_precision",
     [](const Case& c) { return is(c, Failure::kWrongResult) && c.device.capability >= 80 && c.host.forces_tf32 &&
                                !c.device.is_in_worker; },
     "NVIDIA_TF32_OVERRIDE=1 makes cuBLAS round its inputs to ten bits", "compute_capability",
     "Unset NVIDIA_TF32_OVERRIDE, or set gpu.isolation = \"process\".", kLasting},

    // Dead contexts, hangs and crashes.
    {"ecc_uncorrectable",
     [](const Case& c) { return cuda_gave(c, status::kEccUncorrectable); },
     "the GPU's memory has an error that cannot be corrected", "gpu",
     "Check `nvidia-smi -q -d ECC,ROW_REMAPPER` and reboot. If it recurs, replace the GPU."},
    {"watchdog_timeout",
     [](const Case& c) { return cuda_gave(c, status::kLaunchTimeout) && c.device.has_watchdog; },
     "the display's watchdog ended a kernel that ran too long", "gpu watchdog",
     "Lower gpu.max_batch_rows, or stop the display server on this GPU."},
    {"context_reset_or_switched",
     [](const Case& c) { return c.device.stage == Stage::kKernels && cuda_gave(c, status::kInvalidHandle, status::kContextDestroyed); },
     "something else in this process reset the GPU", "gpu",
     "Remove the host's cudaDeviceReset, or set gpu.isolation = \"process\"."},
    {"context_poisoned",
     [](const Case& c) { return is(c, Failure::kContextLost) && is_sticky(c.fault.status); },
     "a GPU fault has ruined the CUDA context, and only a new process gets another",
     "gpu driver_version cublas_version", "If it recurs, look for the reason with `dmesg | grep Xid`.", kCatchAll},
    {"cublas_host_crash",
     [](const Case& c) { return c.fault.signal == SIGFPE && is_cublas(c.fault.call) && c.device.capability == 90; },
     "cuBLAS before 12.4.5 divides by zero on some Hopper GPUs", "gpu cublas_version cublas_path",
     "Upgrade cuBLAS from {cublas_version} to 12.4.5 (CUDA 12.4 Update 1) or later.", kLasting},
    {"interposer_crash",
     [](const Case& c) { return c.host.has_interposer && (crashed(c) || hung_in_cuda(c)); },
     "HAMi's libvgpu.so intercepts CUDA here, and is known to crash and hang", "quota",
     "Upgrade HAMi, or try once without libvgpu.so in /etc/ld.so.preload and LD_PRELOAD."},
    {"driver_crash_on_init",
     [](const Case& c) { return crashed(c) && (c.fault.call == Call::kOpenDriver || c.fault.call == Call::kCuInit); },
     "NVIDIA's driver crashed while starting", "driver_file kernel_module", "Reinstall or upgrade the driver."},
    {"driver_hang",
     [](const Case& c) { return hung_in_cuda(c) && (c.fault.rows > 0 || c.fault.call == Call::kCuInit); },
     "a CUDA call did not return in time", "gpu driver_version",
     "Look for the reason with `dmesg | grep Xid`. If the GPU is only slow or busy, raise gpu.call_timeout "
     "(gpu.startup_timeout at start-up) or lower gpu.max_batch_rows."},
});
// clang-format on

}  // namespace

std::span<const Rule> rules() { return kRules; }

}  // namespace denserun

#include "diagnosis/diagnose.hpp"

#include <algorithm>
#include <array>
#include <csignal>

#include "diagnosis/evidence.hpp"
#include "support/text.hpp"

namespace denserun {
namespace {

/// NVIDIA gives no figure for a handle. Public measurements, context included, run to 667 MB.
constexpr std::uint64_t kRoomForHandle = std::uint64_t{512} << 20;

bool returned(const Case& c, Call call, int status) {
  return c.fault.call == call && c.fault.status == status;
}

bool memory_is_low(const Case& c) {
  return c.device.total_bytes != 0 && c.device.free_bytes < kRoomForHandle;
}

/// cublasCreate reports a lack of memory in two ways, and gives both for other reasons too.
bool start_lacked_memory(const Case& c) {
  if (c.fault.failure != Failure::kInitFailed) return false;
  if (returned(c, Call::kCublasCreate, status::kCublasNotInitialized) ||
      returned(c, Call::kCublasCreate, status::kCublasAllocFailed)) {
    return memory_is_low(c);
  }
  return c.fault.call > Call::kCuInit && !is_cublas(c.fault.call) &&
         c.fault.status == status::kOutOfMemory;
}

bool exceeds_policy_limit(const Case& c) {
  return c.fault.detail.view().find("gpu.memory_limit") != std::string_view::npos;
}

int driver_major(const Case& c) { return c.device.driver_version / 1000; }

struct Rule {
  std::string_view cause;
  std::string_view explanation;
  bool (*fits)(const Case&);
  unsigned show;
  std::string (*advice)(const Case&);
  bool lasting = false;
};

// The first rule that fits names the cause.
constexpr auto kRules = std::to_array<Rule>({
    {
        .cause = "worker_unavailable",
        .explanation = "the process or thread that runs CUDA could not be started",
        .fits = [](const Case& c) { return c.fault.call == Call::kLaunchBackend; },
        .show = kShowNothingMore,
        .advice = [](const Case&) -> std::string {
          return "Put the denserun-worker of this build beside the library, or set "
                 "gpu.worker_path.";
        },
    },
    {
        .cause = "no_gpu",
        .explanation = "this machine has no NVIDIA GPU or no NVIDIA driver",
        .fits =
            [](const Case& c) {
              return (c.fault.call == Call::kOpenDriver && !is_fatal(c.fault.failure)) ||
                     (returned(c, Call::kCuInit, status::kNoDevice) && !c.host.has_nvidia_device);
            },
        .show = kShowHardware,
        .advice = [](const Case& c) -> std::string {
          return c.host.has_nvidia_device
                     ? "Install NVIDIA's driver. In a container, pass the GPU in (--gpus all)."
                     : "If the CPU is what you want, set gpu.mode = \"off\" to silence this.";
        },
        .lasting = true,
    },
    {
        .cause = "stub_driver",
        .explanation =
            "the libcuda that was found is the toolkit's stub, which is only for linking",
        .fits = [](const Case& c) { return returned(c, Call::kCuInit, status::kStubLibrary); },
        .show = kShowDriver,
        .advice =
            [](const Case& c) {
              return cat("Take ", c.device.driver_path.view(),
                         " off the library path (LD_LIBRARY_PATH), and install NVIDIA's driver.");
            },
        .lasting = true,
    },
    {
        .cause = "driver_too_old",
        .explanation = "the installed CUDA libraries are newer than the driver",
        .fits = [](const Case& c) { return c.device.unsuitable_major > driver_major(c); },
        .show = kShowDriver | kShowLibrary,
        .advice =
            [](const Case& c) {
              return cat("Upgrade the driver to one for CUDA ", c.device.unsuitable_major,
                         ", or install cudart and cuBLAS of CUDA ", driver_major(c), '.');
            },
        .lasting = true,
    },
    {
        .cause = "gpu_arch_dropped",
        .explanation = "the installed CUDA libraries no longer support this GPU",
        .fits = [](const Case& c) { return c.device.unsuitable_major != 0; },
        .show = kShowDriver | kShowLibrary,
        .advice =
            [](const Case& c) {
              return cat("Install cudart and cuBLAS of CUDA ", c.device.unsuitable_major - 1, '.');
            },
        .lasting = true,
    },
    {
        .cause = "library_missing",
        .explanation = "the driver sees the GPU, but cudart or cuBLAS cannot be loaded",
        .fits =
            [](const Case& c) {
              return c.fault.call == Call::kOpenLibraries && !is_fatal(c.fault.failure);
            },
        .show = kShowDriver,
        .advice =
            [](const Case& c) {
              return cat("Install cudart and cuBLAS of CUDA ", driver_major(c),
                         " (in a container, use a CUDA runtime image), or name their folder in "
                         "gpu.library_dirs.");
            },
        .lasting = true,
    },
    {
        .cause = "gpu_quota",
        .explanation = "this process's GPU memory quota leaves too little to start cuBLAS",
        .fits =
            [](const Case& c) { return start_lacked_memory(c) && !c.host.memory_quota.empty(); },
        .show = kShowMemory,
        .advice =
            [](const Case& c) {
              return cat("Raise the quota (", c.host.memory_quota,
                         "), or stop whatever else is using it.");
            },
    },
    {
        .cause = "handle_oom",
        .explanation = "too little GPU memory is free to start cuBLAS",
        .fits = start_lacked_memory,
        .show = kShowMemory | kShowJitCache,
        .advice = [](const Case&) -> std::string {
          return "Find what holds the memory with nvidia-smi; stop it or turn off its "
                 "preallocation.";
        },
    },
    {
        .cause = "library_older_than_gpu",
        .explanation = "this cuBLAS has no code for this GPU, so it stalls, fails or miscalculates",
        .fits =
            [](const Case& c) {
              return library_predates_gpu(c.device) && c.fault.failure != Failure::kOutOfMemory;
            },
        .show = kShowDriver | kShowLibrary,
        .advice =
            [](const Case& c) {
              return cat("Install cudart and cuBLAS of CUDA ",
                         format_cuda_version(c.device.driver_version),
                         ", which this driver supports.");
            },
        .lasting = true,
    },
    {
        .cause = "jit_cache_unusable",
        .explanation = "memory is free, but the driver cannot write its cache of compiled kernels",
        .fits =
            [](const Case& c) {
              return returned(c, Call::kCublasCreate, status::kCublasNotInitialized) &&
                     c.device.total_bytes != 0 && !c.host.jit_cache_problem.empty();
            },
        .show = kShowMemory | kShowJitCache,
        .advice =
            [](const Case& c) {
              return cat("Delete ", c.host.jit_cache_path,
                         " or give it to this user, or set CUDA_CACHE_PATH to a writable folder.");
            },
        .lasting = true,
    },
    {
        .cause = "batch_oom",
        .explanation = "a batch of this size does not fit in memory",
        .fits =
            [](const Case& c) {
              return c.fault.failure == Failure::kOutOfMemory && c.fault.rows > 0;
            },
        .show = kShowMemory,
        .advice = [](const Case& c) -> std::string {
          return exceeds_policy_limit(c) ? "Raise gpu.memory_limit, or lower gpu.max_batch_rows."
                                         : "Free some memory, or lower gpu.max_batch_rows.";
        },
    },
    {
        .cause = "weights_oom",
        .explanation = "the model itself does not fit in GPU memory",
        .fits = [](const Case& c) { return c.fault.failure == Failure::kOutOfMemory; },
        .show = kShowMemory,
        .advice = [](const Case& c) -> std::string {
          return exceeds_policy_limit(c)
                     ? "Raise gpu.memory_limit."
                     : "Free GPU memory, or keep this model on the CPU with mode = \"off\".";
        },
    },
    {
        .cause = "context_poisoned",
        .explanation =
            "a GPU fault has ruined the CUDA context, and only a new process gets another",
        .fits =
            [](const Case& c) {
              return c.fault.failure == Failure::kContextLost && is_sticky(c.fault.status);
            },
        .show = kShowDriver | kShowLibrary,
        .advice = [](const Case&) -> std::string {
          return "If it recurs, look for the reason with `dmesg | grep Xid`.";
        },
    },
    {
        .cause = "driver_hang",
        .explanation = "a CUDA call did not return in time",
        .fits =
            [](const Case& c) {
              return c.fault.failure == Failure::kTimeout && c.fault.rows > 0 &&
                     c.fault.call != Call::kNone;
            },
        .show = kShowDriver,
        .advice = [](const Case&) -> std::string {
          return "Look for the reason with `dmesg | grep Xid`. If the GPU is only slow or busy, "
                 "raise gpu.call_timeout or lower gpu.max_batch_rows.";
        },
    },
    {
        .cause = "driver_crash_on_init",
        .explanation = "NVIDIA's driver crashed while starting",
        .fits =
            [](const Case& c) {
              return c.fault.signal != 0 && c.fault.signal != SIGKILL &&
                     (c.fault.call == Call::kOpenDriver || c.fault.call == Call::kCuInit);
            },
        .show = kShowDriver,
        .advice = [](const Case&) -> std::string { return "Reinstall or upgrade the driver."; },
    },
});

std::string advice_without_cause(const Case& c) {
  if (c.fault.signal == SIGKILL) {
    return "Something killed denserun-worker. Look for the out-of-memory killer in `dmesg`.";
  }
  if (c.fault.failure == Failure::kTimeout) {
    return "If the machine is only slow or busy, raise gpu.startup_timeout or gpu.call_timeout.";
  }
  return "Check `nvidia-smi` and `dmesg | grep Xid`, and try another cuBLAS version.";
}

/// A fault is laid at a known issue's door only if the issue's workaround was not in force.
bool explains(const KnownIssue& issue, const Fault& fault, const DeviceFacts& device) {
  const bool in_product =
      fault.failure == Failure::kLaunchFailed || fault.failure == Failure::kWrongResult;
  const bool needs_gemv = issue.one_output_only || issue.avoid_gemv;
  return in_product && issue.affects(device.cublas_version) && (fault.ran_gemv || !needs_gemv) &&
         fault.rows > issue.max_batch_rows;
}

Diagnosis diagnose_issue(const KnownIssue& issue, const Case& facts) {
  Diagnosis diagnosis{issue.cause, issue.explanation, list_evidence(facts, kShowLibrary),
                      issue.advice, true};
  if (!issue.source.empty()) diagnosis.evidence.push_back({"source", issue.source});
  return diagnosis;
}

}  // namespace

Diagnosis diagnose(const Fault& fault, const DeviceFacts& device, const HostFacts& host,
                   std::span<const KnownIssue> known_issues) {
  const Case facts{fault, device, host};
  for (const KnownIssue& issue : known_issues) {
    if (explains(issue, fault, device)) return diagnose_issue(issue, facts);
  }
  for (const Rule& rule : kRules) {
    if (!rule.fits(facts)) continue;
    return {std::string(rule.cause), std::string(rule.explanation), list_evidence(facts, rule.show),
            rule.advice(facts), rule.lasting};
  }
  return {"unknown", "the evidence fits no cause that denserun knows",
          list_evidence(facts, kShowDriver | kShowLibrary | kShowMemory),
          advice_without_cause(facts)};
}

Diagnosis diagnose(const KnownIssue& issue, const DeviceFacts& device) {
  return diagnose_issue(issue, {Fault{}, device, HostFacts{}});
}

std::vector<std::string_view> built_in_causes() {
  std::vector<std::string_view> causes{"unknown"};
  for (const Rule& rule : kRules) causes.push_back(rule.cause);
  return causes;
}

}  // namespace denserun

#include "diagnosis/diagnose.hpp"

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <set>

#include "policy/reader.hpp"
#include "testing/checks.hpp"
#include "testing/files.hpp"

namespace denserun::testing {
namespace {

using Path = FixedText<256>;

/// A box on which all is well, for an example to spoil.
struct Evidence {
  [[nodiscard]] Diagnosis of(const Fault& fault) const {
    static const Settings settings = read_policy({}).settings;
    return diagnose(fault, device, host, settings.known_issues);
  }

  DeviceFacts device{.driver_file = Path("/usr/lib/libcuda.so.550.54.15"),
                     .driver_version = 12040,
                     .capability = 86,
                     .cublas_version = {12, 4, 5},
                     .free_bytes = 8000ULL << 20,
                     .total_bytes = 8192ULL << 20};
  HostFacts host{.has_nvidia_device = true,
                 .has_pci_gpu = true,
                 .uptime_seconds = 9000,
                 .available_memory = 16ULL << 30,
                 .module_version = "550.54.15",
                 .has_uvm_node = true,
                 .device_node = "/dev/nvidiactl"};
};

constexpr Fault at_start(Call call, int status = 0) { return {Failure::kInitFailed, call, status}; }
constexpr Fault init(int status) { return at_start(Call::kCuInit, status); }
constexpr Fault retain(int status) { return at_start(Call::kCuDevicePrimaryCtxRetain, status); }
constexpr Fault create(int status) { return at_start(Call::kCublasCreate, status); }
constexpr Fault lost(int status) {
  return {Failure::kContextLost, Call::kCuEventSynchronize, status};
}
constexpr Fault in_job(Failure failure, Call call, int status = 0, std::uint64_t rows = 9) {
  return {.failure = failure,
          .call = call,
          .status = status,
          .rows = rows,
          .ran_gemv = call == Call::kCublasSgemv};
}
constexpr Fault killed(Call call, int signal) { return {Failure::kCrash, call, 0, signal}; }
constexpr Fault kNoMemory = in_job(Failure::kOutOfMemory, Call::kCudaMalloc, 2);

struct Example {
  std::string cause;
  Fault fault;
  /// Makes the one difference between this cause and the others that give the same fault.
  void (*spoil)(Evidence&) = nullptr;
};

// clang-format off
const std::vector<Example> kExamples{
    {"unknown", create(1)},
    {"unknown", create(3)},
    {"unknown", create(3), [](Evidence& e) { e.host.memory_quota = "GPU_MEM_LIMIT_GB=8"; }},
    {"unknown", create(1), [](Evidence& e) { e.device.total_bytes = 0; e.host.jit_cache_problem = "read-only"; }},
    {"handle_oom", create(1), [](Evidence& e) { e.device.free_bytes = 41 << 20; }},
    {"handle_oom", create(3), [](Evidence& e) { e.device.free_bytes = 41 << 20; }},
    {"gpu_quota", create(3), [](Evidence& e) { e.device.free_bytes = 0; e.host.memory_quota = "GPU_MEM_LIMIT_GB=8"; }},
    {"jit_cache_unusable", create(1), [](Evidence& e) { e.host.jit_cache_problem = "read-only"; }},
    {"library_version_mix", create(1), [](Evidence& e) { e.device.libraries_are_mixed = true; }},
    {"jetson_wrong_library", create(3), [](Evidence& e) { e.host.tegra_release = "36.4.0"; e.device.cublas_path = Path("/targets/sbsa-linux/lib/x"); }},
    {"unified_memory_page_cache", create(3), [](Evidence& e) { e.device.is_integrated = true; e.device.free_bytes = 0; }},
    {"mps_thread_limit", create(1), [](Evidence& e) { e.device.capability = 90; e.device.cublas_version = {12, 2, 5}; e.host.mps_thread_percentage = "50"; }},
    {"gpu_arch_dropped", create(8)},

    {"unknown", in_job(Failure::kLaunchFailed, Call::kCublasSgemv, 7, 4'704'000)},
    {"unknown", in_job(Failure::kLaunchFailed, Call::kCublasSgemv, 7), [](Evidence& e) { e.device.cublas_version = {11, 4, 1}; }},
    {"unknown", in_job(Failure::kLaunchFailed, Call::kCublasSgemm, 7, 4'704'000), [](Evidence& e) { e.device.cublas_version = {11, 4, 1}; }},
    {"cublas_gemv_large_dim", in_job(Failure::kLaunchFailed, Call::kCublasSgemv, 7, 4'704'000), [](Evidence& e) { e.device.cublas_version = {11, 4, 1}; }},
    {"library_version_mix", in_job(Failure::kLaunchFailed, Call::kCublasSgemm, 7), [](Evidence& e) { e.device.libraries_are_mixed = true; }},
    {"cublas_gemv_not_supported", in_job(Failure::kLaunchFailed, Call::kCublasSgemv, 15), [](Evidence& e) { e.device.cublas_version = {13, 6, 0}; }},
    {"unknown", in_job(Failure::kLaunchFailed, Call::kCublasSgemm, 13)},
    {"library_older_than_gpu", in_job(Failure::kLaunchFailed, Call::kCublasSgemm, 13), [](Evidence& e) { e.device.cublas_version = {10, 2, 2}; }},
    {"jetson_wrong_library", in_job(Failure::kLaunchFailed, Call::kCublasSgemm, 13), [](Evidence& e) { e.host.tegra_release = "35.1.0"; e.device.cublas_path = Path("/sbsa/x"); }},

    {"unknown", init(2)},
    {"asan_shadow_gap", init(2), [](Evidence& e) { e.host.asan_guards_gap = true; }},
    {"address_space_limit", init(2), [](Evidence& e) { e.host.address_space_limit = 1 << 30; }},
    {"handle_oom", retain(2)},
    {"gpu_quota", retain(2), [](Evidence& e) { e.host.memory_quota = "libvgpu.so is preloaded"; }},
    {"batch_oom", kNoMemory},
    {"batch_oom", kNoMemory, [](Evidence& e) { e.host.gpu_is_off_bus = true; }},
    {"weights_oom", {Failure::kOutOfMemory, Call::kCudaMalloc, 2}},
    {"jetson_nvmap_alloc", kNoMemory, [](Evidence& e) { e.host.tegra_release = "36.4.7"; }},
    {"unified_memory_page_cache", kNoMemory, [](Evidence& e) { e.device.is_integrated = true; e.device.free_bytes = 0; }},

    {"unknown", init(3)},
    {"mig_no_instance", init(3), [](Evidence& e) { e.host.mig_is_empty = true; }},
    {"uvm_hmm_init_bug", init(3), [](Evidence& e) { e.host.hmm_is_enabled = true; e.host.module_version = "575.57.08"; }},
    {"stub_driver", init(34)},
    {"unknown", retain(46)},
    {"exclusive_mode_busy", retain(46), [](Evidence& e) { e.device.compute_mode = 3; }},
    {"vgpu_unlicensed", retain(46), [](Evidence& e) { e.host.has_vgpu_software = true; }},
    {"mps_unreachable", retain(46), [](Evidence& e) { e.host.mps_pipe = "/tmp/nvidia-mps"; }},

    {"unknown", init(100)},
    {"unknown", init(100), [](Evidence& e) { e.host.visible_devices = "0"; }},
    {"no_gpu", init(100), [](Evidence& e) { e.host = {}; }},
    {"visible_devices_invalid", init(100), [](Evidence& e) { e.host.visible_devices = ""; }},
    {"device_permission", init(100), [](Evidence& e) { e.host.device_node_error = EACCES; }},
    {"container_device_revoked", init(100), [](Evidence& e) { e.host.device_node_error = EPERM; }},
    {"gpu_not_in_container", init(100), [](Evidence& e) { e.host.in_container = true; e.host.device_node = ""; }},
    {"wsl_wrong_libcuda", init(100), [](Evidence& e) { e.host.in_wsl = true; }},
    {"driver_not_ready_at_boot", init(100), [](Evidence& e) { e.host.uptime_seconds = 8; e.host.has_uvm_node = false; }},
    {"kernel_module_missing", init(100), [](Evidence& e) { e.host.module_version = ""; }},
    {"kernel_module_missing", init(100), [](Evidence& e) { e.host.module_version = ""; e.host.visible_devices = "1"; }},
    {"driver_kernel_mismatch", init(100), [](Evidence& e) { e.host.module_version = "535.104.05"; }},
    {"mig_no_instance", init(100), [](Evidence& e) { e.host.mig_is_empty = true; }},
    {"visible_devices_invalid", init(101), [](Evidence& e) { e.host.visible_devices = "0,0"; }},
    {"device_index_invalid", at_start(Call::kCuDeviceGet, 101)},

    {"ecc_uncorrectable", lost(214)},
    {"ptx_jit_unavailable", at_start(Call::kCuModuleLoadDataEx, 221)},
    {"ptx_newer_than_driver", at_start(Call::kCuModuleLoadDataEx, 222)},
    {"unknown", init(304)},
    {"sandbox_blocks_driver", init(304), [](Evidence& e) { e.host.has_seccomp = true; }},
    {"context_reset_or_switched", in_job(Failure::kLaunchFailed, Call::kCuLaunchKernel, 709), [](Evidence& e) { e.device.stage = Stage::kKernels; }},
    {"context_poisoned", lost(700)},
    {"context_poisoned", lost(702)},
    {"watchdog_timeout", lost(702), [](Evidence& e) { e.device.has_watchdog = true; }},
    {"container_device_revoked", retain(800), [](Evidence& e) { e.host.device_node_error = EPERM; }},
    {"fabric_manager_down", init(802)},
    {"driver_kernel_mismatch", init(803)},
    {"driver_kernel_mismatch", init(804)},
    {"compat_lib_stale", init(803), [](Evidence& e) { e.device.driver_file = Path("/usr/local/cuda/compat/libcuda.so.535.1.1"); }},
    {"compat_lib_unsupported_gpu", init(804), [](Evidence& e) { e.device.driver_file = Path("/usr/local/cuda/compat/libcuda.so.580.1.1"); }},
    {"mps_unreachable", init(805)},
    {"unknown", init(999)},
    {"uvm_missing", init(999), [](Evidence& e) { e.host.has_uvm_node = false; }},
    {"uvm_broken_after_suspend", init(999), [](Evidence& e) { e.host.suspends = 1; }},
    {"gpu_fell_off_bus", lost(999), [](Evidence& e) { e.host.gpu_is_off_bus = true; }},

    {"worker_unavailable", at_start(Call::kLaunchBackend)},
    {"no_gpu", at_start(Call::kOpenDriver)},
    {"gpu_not_in_container", at_start(Call::kOpenDriver), [](Evidence& e) { e.host.in_container = true; e.host.device_node = ""; }},
    {"library_missing", at_start(Call::kOpenLibraries)},
    {"driver_too_old", at_start(Call::kOpenLibraries), [](Evidence& e) { e.device.unsuitable_major = 13; }},
    {"gpu_arch_dropped", at_start(Call::kOpenLibraries), [](Evidence& e) { e.device.unsuitable_major = 13; e.device.driver_version = 13000; e.device.capability = 61; }},
    {"unknown", in_job(Failure::kWrongResult, Call::kNone)},
    {"self_test_inconclusive", at_start(Call::kPrepareSelfTest)},
    {"unknown", in_job(Failure::kWrongResult, Call::kNone), [](Evidence& e) { e.host.forces_tf32 = e.device.is_in_worker = true; }},
    {"tf32_precision", in_job(Failure::kWrongResult, Call::kNone), [](Evidence& e) { e.host.forces_tf32 = true; }},
    {"unknown", {Failure::kTimeout, Call::kOpenLibraries}},
    {"unknown", in_job(Failure::kTimeout, Call::kNone)},
    {"driver_hang", in_job(Failure::kTimeout, Call::kCublasSgemm)},
    {"gpu_slow", {.failure = Failure::kTimeout, .rows = 1, .is_only_slow = true}},
    {"jit_slow_start", {Failure::kTimeout, Call::kCublasCreate}, [](Evidence& e) { e.device.stage = Stage::kContext; e.host.jit_cache_is_off = true; }},
    {"worker_killed", killed(Call::kCuInit, SIGKILL)},
    {"worker_stopped", {Failure::kTimeout, Call::kCuInit, 0, SIGSTOP}},
    {"driver_crash_on_init", killed(Call::kCuInit, SIGSEGV)},
    {"interposer_crash", killed(Call::kCublasCreate, SIGSEGV), [](Evidence& e) { e.host.has_interposer = true; }},
    {"cublas_host_crash", killed(Call::kCublasSgemm, SIGFPE), [](Evidence& e) { e.device.capability = 90; }},
};
// clang-format on

Diagnosis diagnose_example(const Example& example) {
  Evidence evidence;
  if (example.spoil != nullptr) example.spoil(evidence);
  return evidence.of(example.fault);
}

TEST_CASE("every cause has an example, and those that share a status are told apart") {
  std::set<std::string> seen;
  for (const Example& example : kExamples) {
    const Diagnosis diagnosis = diagnose_example(example);
    CHECK_MESSAGE(diagnosis.cause == example.cause,
                  cat(name_of(example.fault.call), ' ', example.fault.status));
    CHECK((!diagnosis.advice.empty() && !contains(diagnosis.advice, "{")));
    seen.insert(diagnosis.cause);
  }
  for (const std::string_view cause : built_in_causes())
    CHECK_MESSAGE(seen.contains(std::string(cause)), cause);
}

TEST_CASE_FIXTURE(Evidence, "where two causes fit, the likelier is given and the other is named") {
  device.free_bytes = 188 << 20;
  host.jit_cache_problem = "/home/u/.nv: Permission denied";
  const Diagnosis diagnosis = of(create(1));
  CHECK(diagnosis.cause == "handle_oom");
  CHECK(diagnosis.evidence.back().name == "also_possible");
  CHECK(std::get<std::string>(diagnosis.evidence.back().value) == "jit_cache_unusable");
}

TEST_CASE_FIXTURE(Evidence, "advice holds the box's own paths and versions, as plain text") {
  host.module_version = "535.104.05";
  check_mentions(of(init(803)).advice, "libcuda is 550.54.15 and the module is 535.104.05");
  host = Evidence().host;
  host.visible_devices = "{gpu}";
  check_mentions(of(init(100)).advice, "(now \"{gpu}\")");
}

TEST_CASE_FIXTURE(Evidence, "a library is older than a GPU only across generations") {
  const auto too_old = [&](CublasVersion version, int capability) {
    device.cublas_version = version;
    device.capability = capability;
    return of({Failure::kLaunchFailed, Call::kCublasSgemm, 13}).cause == "library_older_than_gpu";
  };
  CHECK(too_old({11, 10, 3}, 90));
  CHECK(too_old({12, 4, 5}, 120));
  CHECK_FALSE(too_old({10, 2, 2}, 75));
  CHECK_FALSE(too_old({11, 2, 0}, 89));
  CHECK_FALSE(too_old({11, 11, 3}, 90));
}

TEST_CASE_FIXTURE(Evidence, "the GEMV bug goes by cuBLAS's version, which is not the toolkit's") {
  const auto blamed = [&](CublasVersion version) {
    device.cublas_version = version;
    return of(in_job(Failure::kLaunchFailed, Call::kCublasSgemv, 7, 4'704'000)).cause ==
           "cublas_gemv_large_dim";
  };
  for (const CublasVersion bad : {CublasVersion{11, 3, 1}, {11, 5, 1}}) CHECK(blamed(bad));
  for (const CublasVersion good : {CublasVersion{11, 2, 1}, {11, 3, 0}, {11, 5, 2}, {11, 11, 3}})
    CHECK_FALSE(blamed(good));
}

/// The first row of a table whose first cell holds `text`.
std::string row_about(std::string_view manual, const std::string& text) {
  while (!manual.empty()) {
    const std::string_view line = take_until(manual, '\n');
    if (line.starts_with('|') && contains(line.substr(0, line.find('|', 1)), text))
      return std::string(line);
  }
  return "";
}

TEST_CASE("the troubleshooting page is in step with the rules") {
  const std::string manual = contents_of(source_path("docs/troubleshooting.md"));
  std::set<std::string> causes{"fork_after_init"};
  for (const std::string_view cause : built_in_causes()) causes.emplace(cause);
  for (const KnownIssue& issue : read_policy({}).settings.known_issues) causes.insert(issue.cause);
  for (const std::string& cause : causes)
    CHECK_MESSAGE(row_about(manual, cat('`', cause, '`')) != "", cause);

  for (std::string_view rest = std::string_view(manual).substr(manual.find("## Causes"));
       !rest.empty();) {
    std::string_view line = take_until(rest, '\n');
    if (!line.starts_with("| `")) continue;
    line.remove_prefix(3);
    CHECK_MESSAGE(causes.contains(std::string(take_until(line, '`'))), line);
  }
  for (const Example& example : kExamples) {
    if (example.fault.status == 0 || example.cause == "unknown") continue;
    check_mentions(row_about(manual, status_name(example.fault.call, example.fault.status)),
                   example.cause);
  }
}

}  // namespace
}  // namespace denserun::testing

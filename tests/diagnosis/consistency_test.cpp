// Properties of every diagnosis, on random faults and boxes.

#include <cerrno>
#include <csignal>
#include <random>
#include <set>

#include "diagnosis/sound_box.hpp"
#include "testing/checks.hpp"

namespace denserun::testing {
namespace {

constexpr int kCases = 20'000;

/// Each fact is spoiled now and then, whatever the others are.
class RandomCase : public Evidence {
 public:
  explicit RandomCase(std::uint32_t seed) : random_(std::uint32_t{seed * 2654435761U}) {
    choose_fault();
    spoil_device();
    spoil_host();
  }

  Fault fault;

 private:
  template <class Value>
  Value one_of(std::initializer_list<Value> values) {
    return std::data(values)[random_() % values.size()];
  }
  bool sometimes() { return random_() % 8 == 0; }

  void choose_fault() {
    using enum Call;
    const auto [call, stage] =
        one_of<std::pair<Call, Stage>>({{kLaunchBackend, Stage::kNothing},
                                        {kOpenDriver, Stage::kNothing},
                                        {kCuInit, Stage::kNothing},
                                        {kCuInit, Stage::kNothing},
                                        {kCuInit, Stage::kNothing},
                                        {kCuDeviceGet, Stage::kNothing},
                                        {kOpenLibraries, Stage::kDriver},
                                        {kCuDevicePrimaryCtxRetain, Stage::kLibraries},
                                        {kCublasCreate, Stage::kContext},
                                        {kCuModuleLoadDataEx, Stage::kHandle},
                                        {kCudaMalloc, Stage::kKernels},
                                        {kCublasSgemv, Stage::kKernels},
                                        {kCuEventSynchronize, Stage::kKernels}});
    device.stage = stage;
    fault.call = call;
    if (call >= kCuInit) {
      fault.status = is_cublas(call)
                         ? one_of({1, 3, 7, 8, 13})
                         : one_of({2,   3,   34,  46,  100, 100, 100, 101, 102, 209, 214, 222,
                                   304, 500, 700, 702, 802, 803, 804, 805, 807, 999, 999});
    }
    if (stage == Stage::kKernels) {
      fault.rows = one_of({0, 9});
      fault.failure = static_cast<Failure>(1 + random_() % 6);
    } else if (sometimes()) {
      fault = {one_of({Failure::kTimeout, Failure::kCrash}), call};
    }
    if (fault.failure == Failure::kCrash) fault.signal = one_of({SIGSEGV, SIGKILL, SIGFPE});
    if (call == kLaunchBackend) fault.system_error = one_of({0, EAGAIN, ENOMEM, EFBIG});
  }

  void spoil_device() {
    if (sometimes())
      device.driver_file =
          Path(one_of({"", "/compat/libcuda.so.580.1.1", "/usr/lib/wsl/lib/libcuda.so.1"}));
    if (sometimes()) device.free_bytes = 5 << 20;
    if (sometimes()) device.compute_mode = one_of({2, 3});
    if (sometimes()) device.capability = one_of({35, 61, 90, 120});
    if (sometimes()) device.libraries_are_mixed = true;
    if (device.stage < Stage::kContext) device.total_bytes = 0;
    if (device.stage == Stage::kNothing) device = {.driver_file = device.driver_file};
    if (device.stage >= Stage::kDriver) device.pci_address = FixedText<16>("0000:01:00.0");
  }

  void spoil_host() {
    host.confinement = static_cast<Confinement>(random_() % 3);
    if (sometimes()) host.in_wsl = true;
    if (sometimes()) host.tegra_release = "36.4.0";
    if (sometimes()) host.module_version = one_of({"", "535.104.05", "575.57.08"});
    if (sometimes()) host.has_card_node = false;
    if (sometimes()) host.has_uvm_node = false;
    if (sometimes()) host.device_node_error = one_of({EACCES, EPERM});
    if (sometimes()) host.stale_node = "stale";
    if (sometimes()) host.visible_devices = one_of({"", "0", "7"});
    if (sometimes()) host.uptime_seconds = 9;
    if (sometimes()) host.memory_quota = "quota";
    if (sometimes()) host.mps_pipe = "/tmp/nvidia-mps";
    if (sometimes()) host.jit_cache_problem = "read-only";
    if (sometimes()) host.address_space_limit = 1 << 30;
    if (sometimes()) host.now.suspends = 1;
    if (sometimes()) card().is_off_bus = true;
    if (sometimes())
      log(cat("NVRM: Xid (PCI:0000:01:00): ", one_of({13, 48, 54, 63, 79, 119}), ", x"));
    if (sometimes()) host.now.pci_gpus.clear();
  }

  std::minstd_rand random_;
};

/// What a cause's explanation takes for granted, in terms of the evidence that the report shows.
bool bears_out(const std::string& cause, const std::vector<Fact>& evidence) {
  const auto fact = [&](const char* name) { return fact_in(evidence, name); };
  const auto is_below = [&](const char* name, int bound) {
    return fact(name).empty() || std::stoi(fact(name)) < bound;
  };
  if (cause == "handle_oom" || cause == "gpu_quota") return is_below("free_mib", 512);
  if (cause == "uvm_missing") return fact("uvm_node") == "absent";
  if (cause == "driver_not_ready_at_boot")
    return fact("uvm_node") == "absent" && is_below("uptime_s", 120);
  if (cause == "uvm_broken_after_suspend") return !fact("suspends").empty();
  if (cause == "kernel_module_missing") return fact("nvidia_device") == "present";
  if (cause == "gpu_not_in_container")
    return fact("container") == "yes" && fact("nvidia_device") == "present";
  if (cause == "container_device_revoked") return fact("container") == "yes";
  if (cause == "device_node_missing")
    return fact("card_node") == "absent" && !fact("kernel_module").empty();
  if (cause == "driver_kernel_mismatch")
    return fact("libcuda_release").empty() || fact("libcuda_release") != fact("kernel_module");
  if (cause == "wsl_wrong_libcuda") return !contains(fact("driver_file"), "/wsl/");
  if (cause == "exclusive_mode_busy") return fact("compute_mode") == "3";
  if (cause == "gpu_fell_off_bus")
    return fact("pci_registers") == "all ones" || fact("xid") == "79";
  if (cause == "gpu_needs_reset") return contains(fact("xid_means"), "a reset");
  return true;
}

bool has_any_of(const std::string& text, std::initializer_list<const char*> words) {
  return std::ranges::any_of(words, [&](const char* word) { return contains(text, word); });
}

/// Empty if there is none.
std::string contradiction_in(const Diagnosis& diagnosis, const RandomCase& known) {
  const std::string text = diagnosis.explanation + diagnosis.advice;
  const Confinement place = known.host.confinement;
  if (!bears_out(diagnosis.cause, diagnosis.evidence)) return "its evidence belies it";
  if (has_any_of(text, {"(unknown)", "{", "[", "]"})) return "it has a gap";
  if (place != Confinement::kContainer && has_any_of(text, {"container", "--gpus", "image"}))
    return "there is no container";
  if (place != Confinement::kSystemdUnit && has_any_of(text, {"the unit", "Private", "Allow="}))
    return "there is no unit";
  if (!known.host.in_wsl && contains(text, "WSL")) return "this is not WSL";
  if (known.host.tegra_release.empty() && has_any_of(text, {"Jetson", "JetPack"}))
    return "this is no Jetson";
  if (known.device.stage == Stage::kNothing && contains(text, "cuBLAS"))
    return "cuBLAS was never reached";
  return "";
}

TEST_CASE("no diagnosis contradicts its own evidence") {
  std::set<std::string> causes;
  for (std::uint32_t seed = 1; seed <= kCases; ++seed) {
    const RandomCase known(seed);
    const Diagnosis diagnosis = known.of(known.fault);
    const std::string contradiction = contradiction_in(diagnosis, known);
    REQUIRE_MESSAGE(contradiction.empty(), cat("seed ", seed, ", ", diagnosis.cause, ": ",
                                               contradiction, ": ", diagnosis.advice));
    causes.insert(diagnosis.cause);
  }
  CHECK(causes.size() > 40);
}

TEST_CASE("another card's troubles, and those from before the last good start, explain nothing") {
  for (std::uint32_t seed = 1; seed <= kCases / 4; ++seed) {
    RandomCase known(seed);
    if (known.device.stage < Stage::kDriver || known.host.now.pci_gpus.empty()) continue;
    known.host.at_good_start.emplace();
    known.host.now.kernel_events.clear();
    const std::string cause = known.of(known.fault).cause;

    known.log("NVRM: Xid (PCI:0000:01:00): 119, x");
    known.card().uncorrected_errors = 3;
    known.host.now.oom_kills = 2;
    known.start_well();
    known.host.at_good_start->suspends = 5;
    known.host.now.suspends += 5;
    known.second_card() = {"0000:02:00", "nvidia", true, 9, 9};
    known.log("NVRM: Xid (PCI:0000:02:00): 79, x");
    const Diagnosis later = known.of(known.fault);
    REQUIRE_MESSAGE(later.cause == cause, "seed ", seed);
    CHECK(fact_in(later.evidence, "xid") == "");
  }
}

}  // namespace
}  // namespace denserun::testing

#pragma once

#include "diagnosis/diagnose.hpp"
#include "policy/reader.hpp"
#include "support/text.hpp"

namespace denserun::testing {

using Path = FixedText<256>;

/// A box on which all is well, for a test to spoil.
struct Evidence {
  [[nodiscard]] Diagnosis of(const Fault& fault) const {
    static const Settings settings = read_policy({}).settings;
    return diagnose(fault, device, host, settings.known_issues);
  }

  /// Adds a line to the kernel's log.
  void log(std::string_view line) {
    std::vector<KernelEvent>& events = host.now.kernel_events;
    events.push_back(read_kernel_line(line).value());
    events.back().sequence = events.size();
  }

  void contain() { host.confinement = Confinement::kContainer; }
  void start_well() { host.at_good_start = host.now; }
  GpuReadings& nvml() { return host.now.readings.emplace(); }
  PciGpu& card() { return host.now.pci_gpus.at(0); }
  PciGpu& second_card() { return host.now.pci_gpus.emplace_back(PciGpu{"0000:02:00", "nvidia"}); }

  DeviceFacts device{.driver_file = Path("/usr/lib/libcuda.so.550.54.15"),
                     .driver_version = 12040,
                     .capability = 86,
                     .cublas_version = {12, 4, 5},
                     .free_bytes = 8000ULL << 20,
                     .total_bytes = 8192ULL << 20};
  HostFacts host{.now = {.pci_gpus = {{"0000:01:00", "nvidia"}}},
                 .uptime_seconds = 9000,
                 .available_memory = 16ULL << 30,
                 .module_version = "550.54.15",
                 .has_card_node = true,
                 .has_uvm_node = true,
                 .device_node = "/dev/nvidiactl"};
};

/// The value of that name as text, or nothing.
inline std::string fact_in(const std::vector<Fact>& evidence, std::string_view name) {
  const auto fact = std::ranges::find(evidence, name, &Fact::name);
  return fact == evidence.end()
             ? ""
             : std::visit([](const auto& value) { return cat(value); }, fact->value);
}

}  // namespace denserun::testing

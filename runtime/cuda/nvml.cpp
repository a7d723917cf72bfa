#include "cuda/nvml.hpp"

#include <algorithm>
#include <fstream>
#include <vector>

#include "cuda/nvml_api.hpp"
#include "cuda/shared_library.hpp"
#include "support/text.hpp"

namespace denserun {
namespace nvml {
namespace {

/// Any function may be missing, or unsupported on this GPU. Its reading then stays zero.
class Inquiry {
 public:
  Inquiry(const cuda::SharedLibrary& library, GpuReadings& readings)
      : library_(library), readings_(readings) {}

  bool find_card(const std::string& pci_address) {
    if (!insist(kInit)) return false;
    if (!pci_address.empty()) return insist(kCardByAddress, pci_address.c_str(), &card_);
    unsigned count = 0;
    return insist(kCountCards, &count) && count == 1 && insist(kCardByIndex, 0U, &card_);
  }

  void read_verdict() {
    Field field{.id = kRecoveryActionField};
    if (ask(kFields, 1, &field) && field.status == 0) readings_.recovery = field.value.number;
  }

  void read_clocks() {
    unsigned long long reasons = 0;
    ask(kClock, kSmClock, &readings_.clock_mhz);
    ask(kMaxClock, kSmClock, &readings_.max_clock_mhz);
    ask(kTemperature, kCoreTemperature, &readings_.temperature_c);
    if (ask(kClockReasons, &reasons)) readings_.clock_reasons = reasons;
  }

  void read_memory_errors() {
    unsigned long long errors = 0;
    if (ask(kEccErrors, kUncorrected, kSinceDriverLoad, &errors)) readings_.ecc_errors = errors;
    unsigned rows = 0;
    unsigned is_pending = 0;
    unsigned has_failed = 0;
    if (!ask(kRemappedRows, &rows, &rows, &is_pending, &has_failed)) return;
    readings_.awaits_row_remap = is_pending != 0;
    readings_.has_failed_row_remap = has_failed != 0;
  }

  void read_holders() {
    std::vector<Process> processes(1024);
    auto count = static_cast<unsigned>(processes.size());
    if (!ask(kProcesses, &count, processes.data())) return;
    processes.resize(std::min<std::size_t>(count, processes.size()));
    for (Process& each : processes) each.bytes = each.bytes == kNotAvailable ? 0 : each.bytes;
    std::ranges::stable_sort(processes, std::greater(), &Process::bytes);
    for (std::size_t i = 0; i < std::min(processes.size(), readings_.holders.size()); ++i) {
      std::string name;
      std::getline(std::ifstream(cat("/proc/", processes[i].pid, "/comm")), name);
      readings_.holders.at(i) = {processes[i].pid, processes[i].bytes, FixedText<16>(name)};
    }
  }

 private:
  static constexpr int kMissing = -1;

  template <class Which>
  [[nodiscard]] int call(Which symbol, auto... arguments) const {
    const auto function = reinterpret_cast<typename Which::Pointer>(library_.find(symbol.name));
    return function == nullptr ? kMissing : function(arguments...);
  }

  bool ask(auto symbol, auto... arguments) {
    const int status = call(symbol, card_, arguments...);
    if (status == GpuReadings::kGpuIsLost || status == GpuReadings::kResetRequired)
      readings_.status = status;
    return status == 0;
  }

  bool insist(auto symbol, auto... arguments) {
    const int status = call(symbol, arguments...);
    if (status == 0) return true;
    readings_.status = std::max(status, 0);
    readings_.problem = FixedText<128>(status == kMissing ? cat("it has no ", symbol.name)
                                                          : cat(symbol.name, " returned ", status));
    return false;
  }

  const cuda::SharedLibrary& library_;
  GpuReadings& readings_;
  Card card_ = nullptr;
};

}  // namespace
}  // namespace nvml

void read_nvml(const std::string& library, const std::string& pci_address,
               const std::function<void(const GpuReadings&)>& tell) {
  using nvml::Inquiry;
  std::string error;
  const std::optional<cuda::SharedLibrary> loaded = cuda::SharedLibrary::open(library, error);
  if (!loaded) return;
  GpuReadings readings;
  Inquiry inquiry(*loaded, readings);
  if (!inquiry.find_card(pci_address)) return tell(readings);
  for (const auto step : {&Inquiry::read_verdict, &Inquiry::read_clocks,
                          &Inquiry::read_memory_errors, &Inquiry::read_holders}) {
    (inquiry.*step)();
    tell(readings);
  }
}

}  // namespace denserun

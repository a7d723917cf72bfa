#include "diagnosis/evidence.hpp"

#include <algorithm>
#include <array>
#include <csignal>
#include <stdexcept>

#include "support/overloaded.hpp"
#include "support/text.hpp"

namespace denserun {
namespace {

/// Empty if the fact is not known.
using Value = std::optional<decltype(Fact::value)>;

Value text(std::string_view value) { return value.empty() ? Value() : Value(std::string(value)); }
Value number(std::uint64_t value) { return static_cast<std::int64_t>(value); }
Value nonzero(std::uint64_t value) { return value == 0 ? Value() : number(value); }
Value either(bool condition, const char* yes, const char* no) { return text(condition ? yes : no); }

std::string signal_name(int signal) {
  // clang-format off
  switch (signal) {
    case 0: return "";
    case SIGABRT: return "SIGABRT";
    case SIGBUS: return "SIGBUS";
    case SIGFPE: return "SIGFPE";
    case SIGILL: return "SIGILL";
    case SIGKILL: return "SIGKILL";
    case SIGSEGV: return "SIGSEGV";
    case SIGSTOP: return "SIGSTOP";
    default: return cat("signal ", signal);
  }
  // clang-format on
}

std::string layer_of(const Fault& fault) {
  if (fault.layer_outputs == 0) return "";
  return cat('#', fault.layer, ": ", fault.layer_inputs, " -> ", fault.layer_outputs);
}

struct Source {
  std::string_view name;
  Value (*read)(const Case&);
};

// clang-format off
constexpr auto kSources = std::to_array<Source>({
    {"detail", [](const Case& c) { return text(c.fault.detail.view()); }},
    {"signal", [](const Case& c) { return text(signal_name(c.fault.signal)); }},
    {"waited_ms", [](const Case& c) { return nonzero(c.fault.waited_ms); }},
    {"rows", [](const Case& c) { return nonzero(c.fault.rows); }},
    {"layer", [](const Case& c) { return text(layer_of(c.fault)); }},
    {"requested_bytes", [](const Case& c) { return nonzero(c.fault.requested_bytes); }},

    {"gpu", [](const Case& c) { return text(c.device.name.view()); }},
    {"compute_capability", [](const Case& c) { return text(format_capability(c.device.capability)); }},
    {"compute_mode", [](const Case& c) { return number(c.device.compute_mode); }},
    {"watchdog", [](const Case& c) { return either(c.device.has_watchdog, "on", "off"); }},
    {"driver_version", [](const Case& c) { return text(format_cuda_version(c.device.driver_version)); }},
    {"driver_major", [](const Case& c) { return nonzero(c.device.driver_version / 1000); }},
    {"driver_path", [](const Case& c) { return text(c.device.driver_path.view()); }},
    {"driver_file", [](const Case& c) { return text(c.device.driver_file.view()); }},
    {"libcuda_release", [](const Case& c) { return text(libcuda_release(c.device)); }},
    {"installed_cuda", [](const Case& c) { return nonzero(c.device.unsuitable_major); }},
    {"cublas_version", [](const Case& c) { return text(format_cublas_version(c.device.cublas_version)); }},
    {"cublas_path", [](const Case& c) { return text(c.device.cublas_path.view()); }},
    {"cublaslt_path", [](const Case& c) { return text(c.device.cublaslt_path.view()); }},
    {"free_mib", [](const Case& c) { return c.device.total_bytes == 0 ? Value() : number(c.device.free_bytes >> 20); }},
    {"total_mib", [](const Case& c) { return nonzero(c.device.total_bytes >> 20); }},

    {"nvidia_device", [](const Case& c) { return either(c.host.has_nvidia_device, "present", "absent"); }},
    {"pci_registers", [](const Case& c) { return either(c.host.gpu_is_off_bus, "all ones", ""); }},
    {"container", [](const Case& c) { return either(c.host.in_container, "yes", "no"); }},
    {"tegra_release", [](const Case& c) { return text(c.host.tegra_release); }},
    {"uptime_s", [](const Case& c) { return nonzero(c.host.uptime_seconds); }},
    {"suspends", [](const Case& c) { return nonzero(c.host.suspends); }},
    {"mem_available_mib", [](const Case& c) { return nonzero(c.host.available_memory >> 20); }},
    {"kernel_module", [](const Case& c) { return text(c.host.module_version); }},
    {"device_node", [](const Case& c) { return text(c.host.device_node); }},
    {"uvm_node", [](const Case& c) { return either(c.host.has_uvm_node, "present", "absent"); }},
    {"cuda_visible_devices", [](const Case& c) { return c.host.visible_devices ? Value(*c.host.visible_devices) : Value(); }},
    {"quota", [](const Case& c) { return text(c.host.memory_quota); }},
    {"mps_pipe", [](const Case& c) { return text(c.host.mps_pipe); }},
    {"mps_thread_percentage", [](const Case& c) { return text(c.host.mps_thread_percentage); }},
    {"jit_cache", [](const Case& c) { return text(c.host.jit_cache_is_off ? "disabled" : c.host.jit_cache_path); }},
    {"jit_cache_problem", [](const Case& c) { return text(c.host.jit_cache_problem); }},
    {"address_space_mib", [](const Case& c) { return nonzero(c.host.address_space_limit >> 20); }},
});
// clang-format on

Value look_up(std::string_view name, const Case& facts) {
  const auto* source = std::ranges::find(kSources, name, &Source::name);
  if (source == kSources.end()) throw std::logic_error(cat("there is no fact named ", name));
  return source->read(facts);
}

}  // namespace

std::vector<Fact> list_evidence(const Case& facts, std::string_view names) {
  std::vector<Fact> evidence;
  for (std::string_view rest :
       {std::string_view("detail signal waited_ms rows layer requested_bytes"), names}) {
    while (!rest.empty()) {
      const std::string_view name = take_until(rest, ' ');
      if (Value value = look_up(name, facts)) evidence.push_back({std::string(name), *value});
    }
  }
  return evidence;
}

std::string fill_in(std::string_view text, const Case& facts) {
  std::string result(take_until(text, '{'));
  while (!text.empty()) {
    const Value value = look_up(take_until(text, '}'), facts);
    result += value ? std::visit([](const auto& each) { return cat(each); }, *value) : "(unknown)";
    result += take_until(text, '{');
  }
  return result;
}

std::string libcuda_release(const DeviceFacts& device) {
  constexpr std::string_view kStem = "libcuda.so.";
  const std::string_view file = device.driver_file.view();
  const std::size_t at = file.rfind(kStem);
  // WSL's and Tegra's files end in ".1" or ".1.1", which is no release.
  if (at == std::string_view::npos || file.size() < at + kStem.size() + 5) return "";
  return std::string(file.substr(at + kStem.size()));
}

}  // namespace denserun

#include "diagnosis/evidence.hpp"

#include <csignal>

#include "support/text.hpp"

namespace denserun {
namespace {

class Listing {
 public:
  void add(const char* name, std::string_view text) {
    if (!text.empty()) facts_.push_back({name, std::string(text)});
  }
  void add(const char* name, std::uint64_t number) {
    facts_.push_back({name, static_cast<std::int64_t>(number)});
  }
  void add_unless_zero(const char* name, std::uint64_t number) {
    if (number != 0) add(name, number);
  }

  std::vector<Fact> finish() && { return std::move(facts_); }

 private:
  std::vector<Fact> facts_;
};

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
    default: return cat("signal ", signal);
  }
  // clang-format on
}

void add_fault(const Fault& fault, Listing& listing) {
  listing.add("detail", fault.detail.view());
  listing.add("signal", signal_name(fault.signal));
  listing.add_unless_zero("waited_ms", fault.waited_ms);
  listing.add_unless_zero("rows", fault.rows);
  if (fault.layer_outputs != 0) {
    listing.add("layer",
                cat('#', fault.layer, ": ", fault.layer_inputs, " -> ", fault.layer_outputs));
  }
  listing.add_unless_zero("requested_bytes", fault.requested_bytes);
}

}  // namespace

std::vector<Fact> list_evidence(const Case& facts, unsigned show) {
  const auto& [fault, device, host] = facts;
  Listing listing;
  add_fault(fault, listing);
  if ((show & kShowHardware) != 0) {
    listing.add("nvidia_device", host.has_nvidia_device ? "present" : "absent");
  }
  if ((show & kShowDriver) != 0) {
    listing.add("gpu", device.name.view());
    listing.add("compute_capability", format_capability(device.capability));
    listing.add("driver_version", format_cuda_version(device.driver_version));
    if (device.driver_version == 0) listing.add("driver_path", device.driver_path.view());
  }
  if ((show & kShowLibrary) != 0) {
    listing.add("cublas_version", format_cublas_version(device.cublas_version));
    listing.add("cublas_path", device.cublas_path.view());
    listing.add_unless_zero("installed_cuda", static_cast<unsigned>(device.unsuitable_major));
  }
  if ((show & kShowMemory) != 0) {
    if (device.total_bytes != 0) listing.add("free_mib", device.free_bytes >> 20);
    listing.add_unless_zero("total_mib", device.total_bytes >> 20);
    listing.add("quota", host.memory_quota);
  }
  if ((show & kShowJitCache) != 0 && !host.jit_cache_problem.empty()) {
    listing.add("jit_cache", host.jit_cache_path);
    listing.add("jit_cache_problem", host.jit_cache_problem);
  }
  return std::move(listing).finish();
}

}  // namespace denserun

#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <thread>

#include "diagnosis/diagnose.hpp"
#include "diagnosis/host_inspector.hpp"
#include "recovery/incident_book.hpp"

namespace denserun {

/// Takes a second look at incidents. The first diagnosis must not hold up a call, so it goes by
/// what was known already. This reads what the failure has left in the kernel's log, in sysfs and
/// in NVML, on a thread that exists only while there is work. Safe from many threads.
class Investigator {
 public:
  /// Gives what NVML says of the GPU at a PCI address, in bounded time.
  using NvmlSource = std::function<std::optional<GpuReadings>(const std::string& pci_address)>;
  using Conclusion = std::function<void(const Diagnosis& revised)>;

  Investigator(HostView host, NvmlSource nvml)
      : inspector_(std::move(host)), nvml_(std::move(nvml)) {}
  Investigator(const Investigator&) = delete;
  Investigator& operator=(const Investigator&) = delete;
  ~Investigator() { close(); }

  /// `conclude` is called on the thread. A later case of the same incident replaces one that is
  /// still waiting. REQUIRES: `first` has a scene.
  void take_on(IncidentId incident, const Diagnosis& first, Conclusion conclude);

  void wait_until_idle(TimeLimit limit);
  /// Waits for the case in hand, and drops all others from now on.
  void close();

 private:
  struct Task {
    Diagnosis first;
    Conclusion conclude;
  };

  void run();
  [[nodiscard]] Traces find_traces(const Scene& scene);

  HostInspector inspector_;
  const NvmlSource nvml_;

  std::mutex mutex_;
  std::condition_variable became_idle_;
  std::map<IncidentId, Task> waiting_;
  bool is_busy_ = false;
  bool is_closed_ = false;
  std::thread thread_;
};

}  // namespace denserun

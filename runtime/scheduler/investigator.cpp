#include "scheduler/investigator.hpp"

#include "support/thread.hpp"

namespace denserun {

void Investigator::take_on(IncidentId incident, const Diagnosis& first, Conclusion conclude) try {
  const std::lock_guard lock(mutex_);
  if (is_closed_) return;
  waiting_[incident] = {first, std::move(conclude)};
  if (is_busy_) return;
  if (thread_.joinable()) thread_.join();
  thread_ = start_background_thread("denserun-review", [this] { run(); });
  is_busy_ = true;
} catch (const std::exception&) {
  // With no memory or thread to spare, the first diagnosis stands.
}

void Investigator::wait_until_idle(TimeLimit limit) {
  std::unique_lock lock(mutex_);
  wait_within(became_idle_, lock, limit, [this] { return !is_busy_; });
}

void Investigator::close() {
  {
    const std::lock_guard lock(mutex_);
    is_closed_ = true;
    waiting_.clear();
  }
  if (thread_.joinable()) thread_.join();
}

void Investigator::run() {
  std::unique_lock lock(mutex_);
  while (!waiting_.empty()) {
    const Task task = std::move(waiting_.extract(waiting_.begin()).mapped());
    lock.unlock();
    try {
      task.conclude(revise(task.first, find_traces(*task.first.scene)));
    } catch (const std::exception&) {
      // Likewise.
    }
    lock.lock();
  }
  is_busy_ = false;
  became_idle_.notify_all();
}

Traces Investigator::find_traces(const Scene& scene) {
  Traces traces = inspector_.look(HostInspector::kThorough).now;
  if (!traces.readings) traces.readings = nvml_(std::string(scene.device.pci_address.view()));
  return traces;
}

}  // namespace denserun

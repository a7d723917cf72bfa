#pragma once

#include <memory>

#include "diagnosis/diagnose.hpp"
#include "scheduler/job_queue.hpp"

namespace denserun {

/// A backend that has started, on a thread or in a process, and the queue that leads to it. Callers
/// co-own it, so its staging memory lasts for as long as they read from it.
struct Worker {
  Worker(const Settings& started_with, HostFacts host_facts,
         std::shared_ptr<IsolatedBackend> started, DeviceLoad& load, const Clock& clock,
         Counters& counters, JobQueue::Listener& listener)
      : settings(started_with),
        host(std::move(host_facts)),
        backend(std::move(started)),
        queue(*backend, load, clock, counters, listener) {}

  [[nodiscard]] Diagnosis diagnose(const Fault& fault, const Settings& current) const {
    return denserun::diagnose(fault, queue.facts(), host, current.known_issues);
  }

  const Settings& settings;  ///< With which it was started.
  /// As of the start, because a call that meets a fault has no time to look again.
  const HostFacts host;
  const std::shared_ptr<IsolatedBackend> backend;
  JobQueue queue;
};

}  // namespace denserun

#pragma once

#include <functional>
#include <memory>

#include "diagnosis/host_inspector.hpp"
#include "isolation/isolated_backend.hpp"
#include "recovery/ladder.hpp"
#include "scheduler/cures.hpp"

namespace denserun {

/// Launches a backend for one device, or throws the reason why not.
using Launcher = std::function<Connection(const Settings&, const Cure&, WaitBudget&)>;

/// Starts and stops the backends of one device, one at a time. One thread may use it.
class WorkerStarter {
 public:
  using FactsCallback = std::function<void(const DeviceFacts&, std::string_view isolation)>;

  /// Refers to `cancellation`, which cuts its waits short. `on_facts` hears of each try.
  WorkerStarter(Launcher launcher, HostView host, const Cancellation& cancellation,
                FactsCallback on_facts);

  struct Result {
    std::shared_ptr<IsolatedBackend> backend;  ///< Null if the ladder has ended in cpu or fail.
    bool ruined_process = false;
  };

  /// Climbs `ladder` until a backend has started. With `needs_process`, it is never on a thread.
  Result start(Ladder& ladder, bool needs_process);

  /// Stops the last backend, which nothing may be using. Returns whether it is gone.
  bool stop();

  /// Fresh facts, if they come in time.
  void look_at_host();
  [[nodiscard]] const HostFacts& host() const { return host_; }

 private:
  bool stop_within(Duration timeout);
  std::optional<Fault> launch(const Settings& settings, const Cure& cure);
  bool try_cures(const Settings& settings, Diagnosis& diagnosis);

  const Launcher launcher_;
  const Cancellation& cancellation_;
  const FactsCallback on_facts_;
  HostInspector inspector_;
  HostFacts host_;
  std::shared_ptr<IsolatedBackend> backend_;  // The last, until it is gone.
  bool has_launched_ = false;                 // The last try got as far as a backend.
  Cure cure_;                                 // What the last one that started needed.
  const Settings* cured_under_ = nullptr;
};

}  // namespace denserun

#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <set>

#include "diagnosis/host_inspector.hpp"
#include "isolation/isolated_backend.hpp"
#include "supervisor/cures.hpp"
#include "supervisor/supervisor.hpp"
#include "supervisor/work.hpp"

namespace denserun {

/// Launches a backend, or throws the reason why not.
using Launcher = std::function<Connection(const Settings&, const Cure&, Patience)>;

/// Owns the backend, and takes work through it and up the ladder, telling the Supervisor how that
/// went. Unless a function says otherwise, its caller must have the turn. A fault is dealt with
/// inside the turn in which it showed, so many callers never start many recoveries.
class GpuLane {
 public:
  /// Refers to `supervisor`, and to `settings` until the supervisor hands over others.
  GpuLane(const Settings& settings, Supervisor& supervisor, Launcher launcher);

  struct Result {
    enum class End { kDone, kRerouted, kOutOfTime };
    End end;
    bool degraded;
  };

  /// Runs as many of `rows` as make one chunk. If `give_up` passes first, the job is left running
  /// for the next turn to collect.
  Result run_chunk(const std::shared_ptr<ServedModel>& model, Work& work, std::size_t rows,
                   TimeLimit give_up);

  /// Collects an abandoned job, frees what no model needs, and then probes for `model`, if any:
  /// starts the GPU, loads the model and has it give its known answers.
  void do_chore(const std::shared_ptr<ServedModel>& model);

  /// Ends every wait, now and later. Needs no turn.
  void cancel() { cancellation_.cancel(); }

  /// How often wrong numbers have been seen. Needs no turn.
  [[nodiscard]] std::uint64_t mismatches() const { return mismatches_; }

 private:
  /// A job whose caller could not wait for it.
  struct Orphan {
    std::shared_ptr<ServedModel> model;
    Job job;
    Ladder ladder;
  };

  struct Terms {
    std::size_t rows;
    bool distrust;
    Duration timeout;
    TimeLimit give_up;
  };

  Result::End climb(const std::shared_ptr<ServedModel>& model, Ladder& ladder, Work& work,
                    const Terms& terms);
  Result::End leave_behind(Orphan orphan);
  bool respond(ServedModel& model, Ladder& ladder, const Fault& fault);
  bool settle_orphan(TimeLimit give_up);
  void adopt_settings();
  void tidy();
  void probe(const std::shared_ptr<ServedModel>& model);
  bool start(const ServedModel& model);
  bool try_cures(Diagnosis& diagnosis);
  std::optional<Fault> launch_and_start(const Cure& cure);
  std::optional<Fault> load(const ServedModel& model, const Tactics& tactics);
  Diagnosis diagnose_now(const Fault& fault, const Ladder& ladder);
  [[nodiscard]] bool ruins_process(const Fault& fault) const;
  void retire();
  bool bury();

  const Settings* settings_;
  Supervisor& supervisor_;
  Launcher launcher_;

  Cancellation cancellation_;
  std::atomic<std::uint64_t> mismatches_ = 0;

  std::unique_ptr<IsolatedBackend> backend_;
  std::unique_ptr<IsolatedBackend> retired_;  // Stopping it takes time, so that is a chore.
  std::set<ModelId> loaded_;
  std::optional<Orphan> orphan_;
  HostInspector inspector_;
  Cure cure_;  // What the last worker that started needed.
};

}  // namespace denserun

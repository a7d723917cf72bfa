#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "supervisor/clock.hpp"
#include "supervisor/precautions.hpp"
#include "supervisor/served_model.hpp"
#include "supervisor/turnstile.hpp"
#include "telemetry/log.hpp"

namespace denserun {

/// Keeps the standing of every model of a runtime, the incidents, and the schedule of probes. It is
/// told what happened on the GPU and never calls the GPU itself, so none of its functions blocks on
/// it. Safe from many threads.
class Supervisor {
 public:
  /// Refers to its first three arguments. `on_change` is called, under the lock, whenever the
  /// health may have changed.
  Supervisor(const Settings& settings, const Clock& clock, Log& log, std::uint32_t seed,
             std::function<void()> on_change);

  void add(std::shared_ptr<ServedModel> model);
  void remove(const ServedModel& model);

  /// Routes calls by `settings` at once, and refers to them. The GPU's side follows in hand_over().
  void reload(const Settings& settings);

  // For callers.

  /// Waits for the GPU for as long as the model's rows are routed there.
  Turnstile::Turn take_turn(const ServedModel& model, TimeLimit give_up);
  /// Waits until the model's route is no longer kWait. Returns false if `limit` came first.
  bool wait_for_route(const ServedModel& model, TimeLimit limit);
  /// Waits until the model is benched, or is admitted and no admission holds the GPU.
  bool wait_until_ready(const ServedModel& model, TimeLimit limit);
  /// The causes that keep the model off the GPU, for an error message.
  [[nodiscard]] std::string explain_refusal(const ServedModel& model) const;
  /// All but the row counts and the policy's hash.
  [[nodiscard]] Health health() const;
  /// Of the latest start.
  [[nodiscard]] DeviceFacts facts() const;

  // For the background thread.

  struct Chore {
    Turnstile::Turn turn;
    std::shared_ptr<ServedModel> probe;  ///< Null if there is only tidying to do.
  };
  /// Sleeps until there is something to do and takes a turn for it. Nothing, after stop().
  std::optional<Chore> next_chore();
  /// Returns false if the probe is no longer due. Otherwise it must end in admitted(), failed() or
  /// lost_gpu().
  bool begin_probe(const ServedModel& model);
  void stop();

  struct Demand {
    std::vector<ModelId> admitted;
    /// No model can use the GPU for now, so the backend should let go of it.
    bool release = false;
  };
  [[nodiscard]] Demand demand() const;

  // For whoever has the turn.

  struct Handover {
    const Settings& settings;
    bool release;  ///< The backend does not suit them, and no model is routed to it any longer.
  };
  /// The settings of the last reload, unless they have been handed over already. No job may be in
  /// flight. Models that must pass their self-test under the new settings are taken off the GPU.
  std::optional<Handover> hand_over();

  [[nodiscard]] Orders orders(const ServedModel& model) const;
  void want_tidying();
  void learned(const DeviceFacts& facts, std::string_view isolation);

  /// Each of these takes the ladder of one piece of work, and reports its faults.
  void started(const ServedModel& model, const Ladder& ladder);
  /// The GPU did not start, or if `for_good`, can never be started again by this process.
  void lost_gpu(const ServedModel& model, const Ladder& ladder, bool for_good);
  void admitted(ServedModel& model, const Ladder& ladder, const Precautions& precautions);
  void succeeded(ServedModel& model, const Ladder& ladder);
  void left_unfinished(ServedModel& model, const Ladder& ladder);
  /// The ladder's last action was reinit, cpu or fail.
  void failed(ServedModel& model, const Ladder& ladder, bool backend_is_lost);

 private:
  /// While the GPU cannot start, models that are opened share the verdict and the next attempt.
  struct Outage {
    Setback setback;
    TimeLimit next_start;
  };

  /// Books and logs. It comes before the change of route, so that the log is never behind.
  IncidentIds report(const ServedModel& model, const std::vector<Ladder::Episode>& episodes,
                     bool foreseen = false);

  Setback report_setback(const ServedModel& model, const Ladder& ladder);

  // These need the mutex.
  void apply_settings(ServedModel& model);
  void learn_from(ServedModel& model, const Ladder& ladder);
  void finish_with_tidying();
  void reconsider_outdated_verdicts();
  void publish();
  [[nodiscard]] std::shared_ptr<ServedModel> next_probe() const;
  [[nodiscard]] IncidentIds active_incidents() const;
  [[nodiscard]] State state() const;
  [[nodiscard]] bool any_model(bool (*predicate)(const Standing&)) const;

  const Clock& clock_;
  Log& log_;
  const std::function<void()> on_change_;
  Turnstile turnstile_;

  mutable std::mutex mutex_;
  std::condition_variable routes_changed_;
  std::condition_variable chore_added_;
  const Settings* settings_;
  const Settings* handed_over_;
  std::vector<std::shared_ptr<ServedModel>> models_;
  IncidentBook incidents_;
  Breaker start_breaker_;
  std::optional<Outage> outage_;
  DeviceFacts facts_;
  std::string isolation_;
  bool before_first_session_ = true;
  bool gpu_is_distrusted_ = false;  // From wrong numbers until some model has sustained success.
  bool admitting_ = false;
  bool tidying_wanted_ = false;
  bool stopping_ = false;
};

}  // namespace denserun

#pragma once

#include "denserun/health.hpp"
#include "recovery/breaker.hpp"
#include "recovery/incident_book.hpp"
#include "recovery/ladder.hpp"

namespace denserun {

/// Where a model's next rows go.
enum class Route {
  kGpu,
  kCpu,       ///< By choice, or while the GPU starts.
  kFallback,  ///< The CPU, because of an incident.
  kWait,      ///< Nowhere until the GPU has started, since the policy forbids the CPU.
  kRefuse,
};

/// What a job needs to know of its model's standing.
struct Orders {
  Tactics tactics;
  std::size_t reinits = 0;
  std::size_t probe_rows = 0;
  bool on_probation = false;
  bool has_workaround = false;
};

/// Why a model cannot use the GPU. The policy's ladder for that says what it may do meanwhile.
struct Setback {
  IncidentIds incidents;
  Failure failure{};
  std::string cause;
};

/// One model's relation to the GPU, as a state machine. It is told the time and holds no lock.
///
///     starting ──▶ admitted ◀──▶ restarting     at once, for the action "reinit" or a new policy
///         │          ▲  │            │
///         │    probe │  ▼            │
///         └───────▶ benched ◀────────┘          until the breaker allows a probe
///
/// A workaround is probed in the same way: after its own backoff, the size that failed is tried
/// without it. A new policy can turn a model off in any phase, or send it back to the start.
class Standing {
 public:
  enum class Phase { kOff, kStarting, kAdmitted, kRestarting, kBenched };

  /// Refers to `settings`.
  Standing(const Settings& settings, GpuMode mode, std::uint32_t seed);

  /// Goes by other settings, with no backoff. Work that is in flight cannot undo being turned off.
  void follow(const Settings& settings, GpuMode mode);
  /// If a probe is to come, it is due at once.
  void hasten_probe(TimePoint now);
  /// Takes it off the GPU, with no incident, until it has passed its self-test again.
  void readmit();
  /// If it is benched but not for good, the verdict is open again until a probe, which is due.
  void reconsider(TimePoint now);

  [[nodiscard]] Phase phase() const { return phase_; }
  [[nodiscard]] bool awaits_verdict() const;
  [[nodiscard]] Serving serving() const;
  /// `gpu_is_busy`: another model is being admitted, which is not worth waiting for.
  [[nodiscard]] Route route(bool gpu_is_busy) const;
  [[nodiscard]] Orders orders() const;
  [[nodiscard]] IncidentIds active_incidents() const;
  /// When the GPU should next be tried for this model, if ever.
  [[nodiscard]] TimeLimit probe_at() const { return probe_at_; }

  /// The self-test passed with `tactics`. `preferred` is what the policy and `precautions` ask for.
  void admit(Tactics preferred, IncidentIds precautions, Tactics tactics, IncidentIds incidents,
             TimePoint now);

  /// A chunk of real work went through with no fault. Returns whether success is sustained.
  bool succeed(TimePoint now);
  /// A chunk went through after faults, with these tactics.
  void recover(Tactics tactics, const IncidentIds& incidents, TimePoint now);
  /// The next probe must show that a job of this size works.
  void remember_failed_size(std::size_t rows);
  /// A caller left a recovery unfinished, so a probe is to finish it.
  void probe_soon(TimePoint now);
  void put_on_probation(TimePoint now);

  /// `to_blame` tells this model's own failure from one that it merely shares.
  void restart(Setback setback, bool to_blame, TimePoint now);
  void bench(Setback setback, bool to_blame, TimePoint now);
  /// Benches it until the GPU's next start, if there is to be one.
  void bench_until(Setback setback, TimeLimit next_start);

 private:
  void start_over();
  void set_back(Phase phase, Setback setback, TimeLimit probe_at);
  [[nodiscard]] bool cpu_allowed() const;
  [[nodiscard]] bool has_workaround() const;

  const Settings* settings_;
  GpuMode mode_;
  Phase phase_{};
  Failure failure_{};  // These two are those of the last setback.
  std::string cause_;
  Tactics preferred_;
  Tactics tactics_;
  IncidentIds precautions_;
  IncidentIds incidents_;
  Breaker breaker_;
  Breaker regrowth_;
  TimeLimit probe_at_;
  std::size_t probe_rows_ = 0;
  std::size_t reinits_ = 0;
  bool on_probation_ = false;
};

}  // namespace denserun

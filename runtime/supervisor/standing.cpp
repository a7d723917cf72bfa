#include "supervisor/standing.hpp"

#include <algorithm>

namespace denserun {

Standing::Standing(GpuMode mode, Cooldown cooldown, std::uint32_t seed)
    : mode_(mode),
      phase_(mode == GpuMode::kOff ? Phase::kOff : Phase::kStarting),
      cpu_allowed_(mode != GpuMode::kRequire),
      breaker_(cooldown, seed),
      regrowth_(cooldown, seed + 1) {
  if (phase_ == Phase::kStarting) probe_at_ = TimePoint::min();
}

bool Standing::awaits_verdict() const {
  return phase_ == Phase::kStarting || phase_ == Phase::kRestarting;
}

bool Standing::has_workaround() const { return !precautions_.empty() || tactics_ != preferred_; }

Serving Standing::serving() const {
  if (phase_ == Phase::kAdmitted) return has_workaround() ? Serving::kGpuWorkaround : Serving::kGpu;
  return cpu_allowed_ ? Serving::kCpu : Serving::kNone;
}

Route Standing::route(bool gpu_is_busy) const {
  if (phase_ == Phase::kAdmitted) {
    return gpu_is_busy && mode_ != GpuMode::kRequire ? Route::kCpu : Route::kGpu;
  }
  if (!cpu_allowed_) return awaits_verdict() ? Route::kWait : Route::kRefuse;
  return phase_ == Phase::kOff || phase_ == Phase::kStarting ? Route::kCpu : Route::kFallback;
}

Orders Standing::orders() const {
  return {tactics_, reinits_, probe_rows_, on_probation_, has_workaround()};
}

IncidentIds Standing::active_incidents() const {
  IncidentIds active = incidents_;
  active.insert(precautions_.begin(), precautions_.end());
  return active;
}

void Standing::admit(Tactics preferred, IncidentIds precautions, Tactics tactics,
                     IncidentIds incidents, TimePoint now) {
  if (phase_ != Phase::kAdmitted) breaker_.restart(now);
  regrowth_.restart(now);
  phase_ = Phase::kAdmitted;
  preferred_ = preferred;
  tactics_ = tactics;
  precautions_ = std::move(precautions);
  const bool learned = tactics != preferred;
  incidents_ = learned ? std::move(incidents) : IncidentIds();
  probe_at_ = learned ? TimeLimit(regrowth_.trip(now)) : std::nullopt;
}

bool Standing::succeed(TimePoint now) {
  const bool plain = tactics_ == preferred_;
  if (plain) regrowth_.succeed(now);
  if (!breaker_.succeed(now)) return false;
  on_probation_ = false;
  reinits_ = 0;
  if (plain && !probe_at_) probe_rows_ = 0;
  return true;
}

void Standing::recover(Tactics tactics, const IncidentIds& incidents, TimePoint now) {
  breaker_.restart(now);
  if (tactics == tactics_) return;
  tactics_ = tactics;
  incidents_.insert(incidents.begin(), incidents.end());
  probe_at_ = regrowth_.trip(now);
}

void Standing::remember_failed_size(std::size_t rows) { probe_rows_ = std::max(probe_rows_, rows); }

void Standing::probe_soon(TimePoint now) {
  if (phase_ != Phase::kAdmitted) return;
  breaker_.restart(now);
  probe_at_ = now;
}

void Standing::put_on_probation(TimePoint now) {
  on_probation_ = true;
  breaker_.restart(now);
}

void Standing::restart(Setback setback, bool to_blame, TimePoint now) {
  set_back(Phase::kRestarting, std::move(setback));
  if (to_blame) ++reinits_;
  probe_at_ = now;
}

void Standing::bench(Setback setback, bool to_blame, TimePoint now) {
  set_back(Phase::kBenched, std::move(setback));
  probe_at_ = to_blame ? breaker_.trip(now) : breaker_.pause(now);
}

void Standing::bench_until(Setback setback, TimeLimit next_start) {
  set_back(Phase::kBenched, std::move(setback));
  probe_at_ = next_start ? std::max(next_start, probe_at_) : std::nullopt;
}

void Standing::set_back(Phase phase, Setback setback) {
  phase_ = phase;
  cpu_allowed_ = setback.ends_on_cpu && mode_ != GpuMode::kRequire;
  incidents_ = std::move(setback.incidents);
  precautions_.clear();
}

}  // namespace denserun

#include "supervisor/standing.hpp"

#include <algorithm>

namespace denserun {

Standing::Standing(const Settings& settings, GpuMode mode, std::uint32_t seed)
    : settings_(&settings),
      mode_(mode),
      breaker_(settings.cooldown, seed),
      regrowth_(settings.cooldown, seed + 1) {
  start_over();
}

void Standing::follow(const Settings& settings, GpuMode mode) {
  const bool is_switched = (mode == GpuMode::kOff) != (mode_ == GpuMode::kOff);
  settings_ = &settings;
  mode_ = mode;
  breaker_.reset(settings.cooldown);
  regrowth_.reset(settings.cooldown);
  if (is_switched) start_over();
}

void Standing::hasten_probe(TimePoint now) {
  if (probe_at_) probe_at_ = std::min(*probe_at_, now);
}

void Standing::readmit() {
  if (phase_ == Phase::kAdmitted) start_over();
}

void Standing::reconsider(TimePoint now) {
  if (phase_ != Phase::kBenched || !probe_at_) return;
  phase_ = Phase::kRestarting;
  hasten_probe(now);
}

void Standing::start_over() {
  const bool is_off = mode_ == GpuMode::kOff;
  phase_ = is_off ? Phase::kOff : Phase::kStarting;
  probe_at_ = is_off ? TimeLimit() : TimePoint::min();
  incidents_.clear();
  precautions_.clear();
}

bool Standing::cpu_allowed() const {
  if (mode_ == GpuMode::kRequire) return false;
  if (phase_ == Phase::kOff || phase_ == Phase::kStarting) return true;
  return settings_->actions_for(failure_, cause_).back() == Action::kCpu;
}

bool Standing::awaits_verdict() const {
  return phase_ == Phase::kStarting || phase_ == Phase::kRestarting;
}

bool Standing::has_workaround() const { return !precautions_.empty() || tactics_ != preferred_; }

Serving Standing::serving() const {
  if (phase_ == Phase::kAdmitted) return has_workaround() ? Serving::kGpuWorkaround : Serving::kGpu;
  return cpu_allowed() ? Serving::kCpu : Serving::kNone;
}

Route Standing::route(bool gpu_is_busy) const {
  if (phase_ == Phase::kAdmitted) {
    return gpu_is_busy && mode_ != GpuMode::kRequire ? Route::kCpu : Route::kGpu;
  }
  if (!cpu_allowed()) return awaits_verdict() ? Route::kWait : Route::kRefuse;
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
  if (phase_ == Phase::kOff) return;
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
  if (phase_ != Phase::kAdmitted || tactics == tactics_) return;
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
  if (to_blame) ++reinits_;
  set_back(Phase::kRestarting, std::move(setback), now);
}

void Standing::bench(Setback setback, bool to_blame, TimePoint now) {
  set_back(Phase::kBenched, std::move(setback),
           to_blame ? breaker_.trip(now) : breaker_.pause(now));
}

void Standing::bench_until(Setback setback, TimeLimit next_start) {
  set_back(Phase::kBenched, std::move(setback),
           next_start ? std::max(next_start, probe_at_) : std::nullopt);
}

void Standing::set_back(Phase phase, Setback setback, TimeLimit probe_at) {
  if (phase_ == Phase::kOff) return;
  phase_ = phase;
  failure_ = setback.failure;
  cause_ = std::move(setback.cause);
  incidents_ = std::move(setback.incidents);
  precautions_.clear();
  probe_at_ = probe_at;
}

}  // namespace denserun

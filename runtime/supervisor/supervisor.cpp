#include "supervisor/supervisor.hpp"

#include <algorithm>
#include <utility>

#include "support/text.hpp"
#include "telemetry/incident_text.hpp"

namespace denserun {
namespace {

using Phase = Standing::Phase;

bool is_admitted(const Standing& standing) { return standing.phase() == Phase::kAdmitted; }
bool is_benched(const Standing& standing) { return standing.phase() == Phase::kBenched; }
bool is_starting(const Standing& standing) { return standing.phase() == Phase::kStarting; }
bool wants_gpu(const Standing& standing) { return standing.phase() != Phase::kOff; }
bool awaits_verdict(const Standing& standing) { return standing.awaits_verdict(); }
bool may_serve(const Standing& standing) { return standing.route(false) != Route::kRefuse; }

}  // namespace

Supervisor::Supervisor(const Settings& settings, const Clock& clock, Log& log, std::uint32_t seed,
                       std::function<void()> on_change)
    : clock_(clock),
      log_(log),
      on_change_(std::move(on_change)),
      settings_(&settings),
      handed_over_(&settings),
      start_breaker_(settings.cooldown, seed) {}

void Supervisor::add(std::shared_ptr<ServedModel> model) {
  const std::lock_guard lock(mutex_);
  if (gpu_is_distrusted_) model->standing.put_on_probation(clock_.now());
  apply_settings(*model);  // There may have been a reload since it was made.
  models_.push_back(std::move(model));
  before_first_session_ = false;
  publish();
}

void Supervisor::remove(const ServedModel& model) {
  const std::lock_guard lock(mutex_);
  std::erase_if(models_, [&](const auto& each) { return each.get() == &model; });
  tidying_wanted_ = true;
  publish();
}

void Supervisor::reload(const Settings& settings) {
  const std::lock_guard lock(mutex_);
  settings_ = &settings;
  start_breaker_.reset(settings.cooldown);
  for (const auto& model : models_) apply_settings(*model);
  tidying_wanted_ = true;  // So that the handover does not wait for a call.
  publish();
}

Turnstile::Turn Supervisor::take_turn(const ServedModel& model, TimeLimit give_up) {
  return turnstile_.enter(give_up, [&] { return model.route == Route::kGpu; });
}

bool Supervisor::wait_for_route(const ServedModel& model, TimeLimit limit) {
  std::unique_lock lock(mutex_);
  return wait_within(routes_changed_, lock, limit, [&] { return model.route != Route::kWait; });
}

bool Supervisor::wait_until_ready(const ServedModel& model, TimeLimit limit) {
  std::unique_lock lock(mutex_);
  return wait_within(routes_changed_, lock, limit, [&] {
    if (wants_gpu(model.standing) && handed_over_ != settings_) return false;
    if (!is_admitted(model.standing)) return !model.standing.awaits_verdict();
    return !admitting_ && !any_model(awaits_verdict);
  });
}

std::string Supervisor::explain_refusal(const ServedModel& model) const {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> causes;
  for (const Incident& incident : incidents_.list(model.standing.active_incidents())) {
    if (incident.active) causes.push_back(cat(incident.cause, ": ", incident.explanation));
  }
  return printable(join(causes, "; "));
}

Health Supervisor::health() const {
  const std::lock_guard lock(mutex_);
  Health health;
  health.state = state();
  health.restart_required = outage_ && !outage_->next_start;
  for (const auto& model : models_) {
    health.models.push_back({model->name, model->hash, model->standing.serving()});
  }
  health.incidents = incidents_.list(active_incidents());
  health.gpu = {std::string(facts_.name.view()),
                format_capability(facts_.capability),
                format_cuda_version(facts_.driver_version),
                format_cuda_version(facts_.cudart_version),
                format_cublas_version(facts_.cublas_version),
                isolation_};
  return health;
}

DeviceFacts Supervisor::facts() const {
  const std::lock_guard lock(mutex_);
  return facts_;
}

std::optional<Supervisor::Chore> Supervisor::next_chore() {
  std::unique_lock lock(mutex_);
  std::shared_ptr<ServedModel> probe;
  while (true) {
    if (stopping_) return std::nullopt;
    probe = next_probe();
    const TimeLimit due = probe ? probe->standing.probe_at() : std::nullopt;
    if (due && *due <= clock_.now()) break;
    probe.reset();
    if (tidying_wanted_) break;
    clock_.sleep_until(due, chore_added_, lock);
  }
  lock.unlock();
  Turnstile::Turn turn = turnstile_.enter(std::nullopt, [] { return true; });
  lock.lock();
  tidying_wanted_ = false;
  return Chore{std::move(turn), std::move(probe)};
}

bool Supervisor::begin_probe(const ServedModel& model) {
  const std::lock_guard lock(mutex_);
  const TimeLimit due = model.standing.probe_at();
  const bool is_open =
      std::ranges::any_of(models_, [&](const auto& each) { return each.get() == &model; });
  if (stopping_ || !is_open || !due || *due > clock_.now()) return false;
  admitting_ = !is_admitted(model.standing);
  publish();
  return true;
}

void Supervisor::stop() {
  const std::lock_guard lock(mutex_);
  stopping_ = true;
  chore_added_.notify_one();
}

Supervisor::Demand Supervisor::demand() const {
  const std::lock_guard lock(mutex_);
  Demand demand;
  for (const auto& model : models_) {
    if (is_admitted(model->standing)) demand.admitted.push_back(model->id);
  }
  demand.release = any_model(is_benched) && demand.admitted.empty() && !any_model(awaits_verdict);
  return demand;
}

std::optional<Supervisor::Handover> Supervisor::hand_over() {
  const std::lock_guard lock(mutex_);
  if (handed_over_ == settings_) return std::nullopt;
  const Settings& before = *std::exchange(handed_over_, settings_);
  // The new policy may be the cure, so nothing waits out its cooldown.
  if (outage_ && outage_->next_start) outage_->next_start = clock_.now();
  for (const auto& model : models_) {
    model->standing.hasten_probe(clock_.now());
    if (!settings_->can_keep_admission_of(before, model->name)) model->standing.readmit();
  }
  tidying_wanted_ = true;
  publish();
  return Handover{*settings_, !settings_->can_keep_backend_of(before) || !any_model(wants_gpu)};
}

Orders Supervisor::orders(const ServedModel& model) const {
  const std::lock_guard lock(mutex_);
  return model.standing.orders();
}

void Supervisor::want_tidying() {
  const std::lock_guard lock(mutex_);
  tidying_wanted_ = true;
  chore_added_.notify_one();
}

void Supervisor::learned(const DeviceFacts& facts, std::string_view isolation) {
  const std::lock_guard lock(mutex_);
  facts_ = facts;
  isolation_ = isolation;
}

void Supervisor::started(const ServedModel& model, const Ladder& ladder) {
  report(model, ladder.episodes());
  const std::lock_guard lock(mutex_);
  outage_.reset();
}

void Supervisor::lost_gpu(const ServedModel& model, const Ladder& ladder, bool for_good) {
  const Setback setback = report_setback(model, ladder);
  if (for_good) {
    log_.write(LogLevel::kError, "the GPU stays out of use until this process is restarted");
  }
  const std::lock_guard lock(mutex_);
  outage_ = {setback, for_good ? std::nullopt : TimeLimit(start_breaker_.trip(clock_.now()))};
  for (const auto& each : models_) each->standing.bench_until(setback, outage_->next_start);
  finish_with_tidying();
}

void Supervisor::admitted(ServedModel& model, const Ladder& ladder,
                          const Precautions& precautions) {
  const Serving before = [&] {
    const std::lock_guard lock(mutex_);
    const bool comes_back = wants_gpu(model.standing) && !is_starting(model.standing);
    return comes_back ? model.standing.serving() : Serving::kGpu;
  }();
  IncidentIds issues = report(model, precautions.issues, true);
  IncidentIds incidents = report(model, ladder.episodes());
  const bool plain = issues.empty() && ladder.tactics() == precautions.tactics;
  if (before != Serving::kGpu && (plain || before != Serving::kGpuWorkaround)) {
    log_.write(LogLevel::kInfo, cat("model ", quote(model.name), " is back on the GPU, with ",
                                    plain ? "no" : "a", " workaround"));
  }

  const std::lock_guard lock(mutex_);
  learn_from(model, ladder);
  model.standing.admit(precautions.tactics, std::move(issues), ladder.tactics(),
                       std::move(incidents), clock_.now());
  admitting_ = false;
  publish();
}

void Supervisor::succeeded(ServedModel& model, const Ladder& ladder) {
  const IncidentIds incidents = report(model, ladder.episodes());
  const std::lock_guard lock(mutex_);
  const TimePoint now = clock_.now();
  if (ladder.episodes().empty()) {
    if (model.standing.succeed(now)) gpu_is_distrusted_ = false;
    start_breaker_.succeed(now);
    return;
  }
  learn_from(model, ladder);
  model.standing.recover(ladder.tactics(), incidents, now);
  publish();
}

void Supervisor::left_unfinished(ServedModel& model, const Ladder& ladder) {
  report(model, ladder.episodes());
  const std::lock_guard lock(mutex_);
  learn_from(model, ladder);
  model.standing.probe_soon(clock_.now());
  publish();
}

void Supervisor::failed(ServedModel& model, const Ladder& ladder, bool backend_is_lost) {
  const Setback setback = report_setback(model, ladder);
  const bool reinit = ladder.episodes().back().actions.back() == Action::kReinit;
  const std::lock_guard lock(mutex_);
  learn_from(model, ladder);
  for (const auto& each : models_) {
    const bool to_blame = each.get() == &model;
    if (!to_blame && !(backend_is_lost && is_admitted(each->standing))) continue;
    if (reinit) {
      each->standing.restart(setback, to_blame, clock_.now());
    } else {
      each->standing.bench(setback, to_blame, clock_.now());
    }
  }
  finish_with_tidying();
}

IncidentIds Supervisor::report(const ServedModel& model,
                               const std::vector<Ladder::Episode>& episodes, bool foreseen) {
  IncidentIds ids;
  for (const Ladder::Episode& episode : episodes) {
    std::unique_lock lock(mutex_);
    // The runtime's end cuts every wait short, which is no fault of the GPU.
    if (stopping_) break;
    const auto [id, incident, is_news] =
        incidents_.record(episode, clock_.now(), active_incidents());
    lock.unlock();
    ids.insert(id);
    const bool refused = episode.actions.back() == Action::kFail;
    if (is_news) {
      log_.write(refused ? LogLevel::kError : LogLevel::kWarning,
                 narrate(incident, model.name, foreseen));
    }
  }
  return ids;
}

Setback Supervisor::report_setback(const ServedModel& model, const Ladder& ladder) {
  const Ladder::Episode& last = ladder.episodes().back();
  return {report(model, ladder.episodes()), last.fault.failure, last.diagnosis.cause};
}

void Supervisor::apply_settings(ServedModel& model) {
  const ModelRules rules = settings_->rules_for(model.name);
  model.rules.store(rules);
  model.standing.follow(*settings_, rules.mode);
  const bool gpu_is_out = outage_ && outage_->next_start.value_or(TimePoint::max()) > clock_.now();
  if (gpu_is_out && is_starting(model.standing)) {
    model.standing.bench_until(outage_->setback, outage_->next_start);
  }
}

/// Wrong numbers cast doubt on the GPU, not just on the model that got them.
void Supervisor::learn_from(ServedModel& model, const Ladder& ladder) {
  for (const Ladder::Episode& episode : ladder.episodes()) {
    model.standing.remember_failed_size(episode.fault.rows);
  }
  if (!ladder.saw(Failure::kWrongResult)) return;
  gpu_is_distrusted_ = true;
  for (const auto& each : models_) each->standing.put_on_probation(clock_.now());
}

void Supervisor::finish_with_tidying() {
  admitting_ = false;
  tidying_wanted_ = true;
  publish();
}

/// Between a reload and its handover, a model that is benched has failed under the old settings.
void Supervisor::reconsider_outdated_verdicts() {
  if (handed_over_ == settings_) return;
  for (const auto& model : models_) {
    if (!settings_->can_keep_admission_of(*handed_over_, model->name))
      model->standing.reconsider(clock_.now());
  }
}

void Supervisor::publish() {
  reconsider_outdated_verdicts();
  for (const auto& model : models_) model->route = model->standing.route(admitting_);
  routes_changed_.notify_all();
  chore_added_.notify_one();
  turnstile_.nudge();
  on_change_();
}

std::shared_ptr<ServedModel> Supervisor::next_probe() const {
  const auto due = [](const auto& model) {
    return model->standing.probe_at().value_or(TimePoint::max());
  };
  const auto first = std::ranges::min_element(models_, {}, due);
  return first == models_.end() ? nullptr : *first;
}

IncidentIds Supervisor::active_incidents() const {
  IncidentIds active;
  for (const auto& model : models_) active.merge(model->standing.active_incidents());
  return active;
}

State Supervisor::state() const {
  if (!models_.empty() && !any_model(may_serve)) return State::kFailed;
  if (!active_incidents().empty()) return State::kDegraded;
  const bool will_start = before_first_session_ && settings_->model_defaults.mode != GpuMode::kOff;
  return will_start || any_model(is_starting) ? State::kStarting : State::kHealthy;
}

bool Supervisor::any_model(bool (*predicate)(const Standing&)) const {
  return std::ranges::any_of(models_, [&](const auto& each) { return predicate(each->standing); });
}

}  // namespace denserun

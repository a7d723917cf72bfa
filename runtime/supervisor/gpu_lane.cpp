#include "supervisor/gpu_lane.hpp"

#include <algorithm>

#include "backend/footprint.hpp"
#include "model/samples.hpp"
#include "support/text.hpp"

namespace denserun {
namespace {

using End = GpuLane::Result::End;

Fault with_job(Fault fault, const Job& job, const Graph& graph) {
  fault.rows = job.rows;
  fault.ran_gemv = !job.avoid_gemv && uses_gemv(graph, job.rows);
  return fault;
}

Fault fault_of(Failure failure, Call call, std::string_view detail) {
  return {.failure = failure, .call = call, .detail = Fault::Detail(detail)};
}

}  // namespace

GpuLane::GpuLane(const Settings& settings, Supervisor& supervisor, Launcher launcher)
    : settings_(&settings), supervisor_(supervisor), launcher_(std::move(launcher)) {}

GpuLane::Result GpuLane::run_chunk(const std::shared_ptr<ServedModel>& model, Work& work,
                                   std::size_t rows, TimeLimit give_up) {
  if (!settle_orphan(give_up)) return {End::kOutOfTime, false};
  adopt_settings();
  if (model->route != Route::kGpu) return {End::kRerouted, false};

  const Orders orders = supervisor_.orders(*model);
  Ladder ladder(*settings_, model->rules.mode, orders.tactics, orders.reinits);
  const End end =
      climb(model, ladder, work, {rows, orders.on_probation, settings_->call_timeout, give_up});
  if (end == End::kDone) supervisor_.succeeded(*model, ladder);
  return {end, orders.has_workaround || !ladder.episodes().empty()};
}

End GpuLane::climb(const std::shared_ptr<ServedModel>& model, Ladder& ladder, Work& work,
                   const Terms& terms) {
  while (true) {
    const Tactics& tactics = ladder.tactics();
    const Job job{model->id, std::min(terms.rows, tactics.batch_rows), tactics.avoid_gemv};
    const Staging staging(backend_->memory().staging(), model->graph(), job.rows);
    std::optional<Fault> fault;
    if (backend_->memory().reserve(job.rows * Staging::bytes_per_row(model->graph()))) {
      work.stage(staging);
      backend_->submit(job, terms.timeout);
      if (!backend_->wait(terms.give_up)) return leave_behind({model, job, ladder});
      fault = backend_->fault();
    } else {
      fault =
          fault_of(Failure::kOutOfMemory, Call::kNone, "the host has no memory to stage the rows");
    }

    if (!fault) {
      if (work.take(staging, terms.distrust || ladder.saw(Failure::kWrongResult)))
        return End::kDone;
      fault = Fault{.failure = Failure::kWrongResult};
      ++mismatches_;
    }
    if (!respond(*model, ladder, with_job(*fault, job, model->graph()))) return End::kRerouted;
  }
}

End GpuLane::leave_behind(Orphan orphan) {
  orphan_.emplace(std::move(orphan));
  supervisor_.want_tidying();
  return End::kOutOfTime;
}

/// Takes the ladder's next action. Returns whether that is another try on this backend.
bool GpuLane::respond(ServedModel& model, Ladder& ladder, const Fault& fault) {
  const bool for_good = ruins_process(fault);
  if (for_good) ladder.rule_out_reinit();
  const Action action = ladder.climb(fault, diagnose_now(fault, ladder));
  if (tries_again(action)) return true;

  const bool backend_is_lost = action == Action::kReinit || is_fatal(fault.failure);
  if (for_good) {
    supervisor_.lost_gpu(model, ladder, true);
  } else {
    supervisor_.failed(model, ladder, backend_is_lost);
  }
  // Last, so that if the above runs out of memory, no model is left routed to no backend.
  if (backend_is_lost) retire();
  return false;
}

/// Returns whether the backend is free for another job.
bool GpuLane::settle_orphan(TimeLimit give_up) {
  if (!orphan_) return true;
  if (!backend_->wait(give_up)) return false;
  auto [model, job, ladder] = std::move(*orphan_);
  orphan_.reset();
  if (backend_->fault()) {
    const Fault fault = with_job(*backend_->fault(), job, model->graph());
    if (is_fatal(fault.failure)) return !respond(*model, ladder, fault);
    ladder.note(fault, diagnose_now(fault, ladder));
  }
  ladder.leave();
  if (!ladder.episodes().empty()) supervisor_.left_unfinished(*model, ladder);
  return true;
}

void GpuLane::do_chore(const std::shared_ptr<ServedModel>& model) {
  if (!settle_orphan(std::nullopt)) return;
  adopt_settings();
  tidy();
  if (model && supervisor_.begin_probe(*model)) probe(model);
}

/// Settings change only here, between two jobs, so each job and each probe has one policy.
void GpuLane::adopt_settings() {
  const std::optional<Supervisor::Handover> handover = supervisor_.hand_over();
  if (!handover) return;
  settings_ = &handover->settings;
  if (!handover->release) return;
  cure_ = {};
  retire();
}

void GpuLane::tidy() {
  const Supervisor::Demand demand = supervisor_.demand();
  if (demand.release) retire();
  std::erase_if(loaded_, [&](ModelId model) {
    if (std::ranges::find(demand.admitted, model) != demand.admitted.end()) return false;
    // A fault here is fatal, so the next job gets it again and reports it.
    backend_->unload(model, settings_->call_timeout);
    return true;
  });
  bury();
}

void GpuLane::probe(const std::shared_ptr<ServedModel>& model) {
  if (!backend_ && !start(*model)) return;
  const Orders orders = supervisor_.orders(*model);
  const Precautions precautions = take_precautions(*settings_, settings_->rules_for(model->name),
                                                   model->graph(), backend_->facts());
  Ladder ladder(*settings_, model->rules.mode, precautions.tactics, orders.reinits);
  const Samples& samples = model->file->samples;
  if (!can_fail(model->graph(), samples)) {
    respond(*model, ladder, {.call = Call::kPrepareSelfTest});
    return;
  }
  // cuBLAS loads each kernel at its first use, which belongs to start-up.
  const Duration timeout =
      loaded_.contains(model->id) ? settings_->call_timeout : settings_->startup_timeout;
  while (const std::optional<Fault> fault = load(*model, ladder.tactics())) {
    if (!respond(*model, ladder, *fault)) return;
  }

  KnownAnswers test(samples);
  const auto passes = [&](std::size_t rows) {
    return climb(model, ladder, test, {rows, true, timeout, std::nullopt}) == End::kDone;
  };
  // A single row takes another path through cuBLAS.
  if (passes(std::max({samples.rows, model->max_rows, orders.probe_rows})) && passes(1)) {
    supervisor_.admitted(*model, ladder, precautions);
  }
}

/// A backend that failed to start cannot be asked again, so "retry" and "reinit" are the same here.
bool GpuLane::start(const ServedModel& model) {
  Ladder ladder(*settings_, model.rules.mode, {}, 0);
  // For the faults that come later, when a call is waiting and there is no time to look.
  inspector_.look(HostInspector::kThorough);
  while (const std::optional<Fault> fault = launch_and_start(cure_)) {
    const bool for_good = ruins_process(*fault);
    if (for_good || cancellation_.cancelled()) ladder.rule_out_reinit();
    Diagnosis diagnosis = diagnose_now(*fault, ladder);
    cure_ = {};
    if (try_cures(diagnosis)) {
      ladder.cured(*fault, std::move(diagnosis));
      break;
    }
    const Action action = ladder.climb(*fault, std::move(diagnosis));
    retire();
    if (action == Action::kCpu || action == Action::kFail) {
      supervisor_.lost_gpu(model, ladder, for_good);
      return false;
    }
  }
  supervisor_.started(model, ladder);
  return true;
}

/// Returns whether a changed worker has started. The evidence says what was tried.
bool GpuLane::try_cures(Diagnosis& diagnosis) {
  // On a thread, a cure would change the host's environment or add to its loaded libraries.
  if (!backend_ || !backend_->enclosure().contains_damage()) return false;
  const DeviceFacts facts = backend_->facts();
  std::vector<std::string> tried;
  for (const Cure& cure : cures_for(diagnosis.cause, facts, *settings_, inspector_.environment())) {
    retire();
    if (!launch_and_start(cure)) {
      cure_ = cure;
      diagnosis.evidence.push_back({"cure", cure.description});
      return true;
    }
    tried.push_back(cure.description);
  }
  if (!tried.empty()) diagnosis.evidence.push_back({"cures_tried", join(tried, "; ")});
  supervisor_.learned(facts, "process");
  return false;
}

std::optional<Fault> GpuLane::launch_and_start(const Cure& cure) {
  if (!bury()) {
    return fault_of(Failure::kTimeout, Call::kNone,
                    cat("the previous GPU ", retired_->enclosure().kind(), " has not ended"));
  }
  try {
    Connection connection =
        launcher_(*settings_, cure, {steady_now() + settings_->startup_timeout, &cancellation_});
    backend_ = std::make_unique<IsolatedBackend>(std::move(connection), cancellation_);
  } catch (const std::exception& error) {
    return fault_of(Failure::kInitFailed, Call::kLaunchBackend, error.what());
  }
  const std::optional<Fault> fault = backend_->start(settings_->startup_timeout);
  supervisor_.learned(backend_->facts(), backend_->enclosure().kind());
  return fault;
}

std::optional<Fault> GpuLane::load(const ServedModel& model, const Tactics& tactics) try {
  if (loaded_.contains(model.id)) return std::nullopt;
  if (tactics.batch_rows == 0) {
    return fault_of(Failure::kOutOfMemory, Call::kNone,
                    "one row is larger than a sixteenth of gpu.memory_limit");
  }
  const std::string file = encode_model_file(model.graph(), model.file->samples);
  const std::optional<Fault> fault = backend_->load(model.id, file, settings_->startup_timeout);
  if (!fault) loaded_.insert(model.id);
  return fault;
} catch (const std::bad_alloc&) {
  return fault_of(Failure::kInitFailed, Call::kNone, "the host has no memory to copy the model");
}

Diagnosis GpuLane::diagnose_now(const Fault& fault, const Ladder& ladder) {
  // A job's caller is waiting, so it gets the facts of the last start. The probe looks afresh.
  if (ladder.episodes().empty() && fault.rows == 0) inspector_.look(HostInspector::kThorough);
  return diagnose(fault, backend_ ? backend_->facts() : DeviceFacts(), inspector_.latest(),
                  settings_->known_issues);
}

bool GpuLane::ruins_process(const Fault& fault) const {
  return backend_ && !cancellation_.cancelled() && !backend_->enclosure().contains_damage() &&
         (fault.failure == Failure::kTimeout || fault.failure == Failure::kContextLost);
}

void GpuLane::retire() {
  if (backend_) retired_ = std::move(backend_);
  loaded_.clear();
}

/// Returns whether the last backend is gone. While it lingers it may hold the GPU, and each
/// successor would probably hang beside it.
bool GpuLane::bury() {
  if (retired_ && retired_->stop()) retired_.reset();
  return !retired_;
}

}  // namespace denserun

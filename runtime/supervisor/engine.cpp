#include "supervisor/engine.hpp"

#include <unistd.h>

#include "policy/printer.hpp"
#include "support/text.hpp"
#include "support/thread.hpp"

namespace denserun {
namespace {

/// Runs one block of zeros, which also brings the weights and the scratch into the cache.
double measure_cpu_seconds_per_row(const CpuModel& cpu) {
  const std::size_t rows = cpu.block_rows();
  std::size_t widest = 0;
  for (const Port& input : cpu.graph().inputs()) widest = std::max(widest, input.spec.width());
  const std::vector<float> zeros(rows * widest);
  const std::vector<InputView> inputs(cpu.graph().inputs().size(), zeros);
  CpuModel::Block block(cpu, inputs, rows);
  const TimePoint start = steady_now();
  block.compute({0, rows});
  return std::chrono::duration<double>(steady_now() - start).count() / static_cast<double>(rows);
}

}  // namespace

std::shared_ptr<Engine> Engine::make(Wiring wiring) {
  return {new Engine(std::move(wiring)), [](Engine* engine) {
            if (!engine->is_forked()) delete engine;
          }};
}

Engine::Engine(Wiring wiring)
    : wiring_(std::move(wiring)),
      owner_(::getpid()),
      policies_{{wiring_.policy_hash, wiring_.settings}},
      policy_(&*policies_.begin()),
      pool_(wiring_.settings.cpu_threads > 1
                ? std::make_unique<ThreadPool>(wiring_.settings.cpu_threads)
                : nullptr),
      log_(wiring_.callbacks.on_log),
      supervisor_(settings(), *wiring_.clock, log_, wiring_.seed,
                  [this] {
                    if (has_reporter_) reporter_->poke();
                  }),
      lane_(settings(), supervisor_,
            [this](const Settings& adopted, const Cure& cure, Patience patience) {
              return wiring_.launch(adopted, cure, log_, patience);
            }) {
  report_to(settings().status_file);
}

Engine::~Engine() {
  supervisor_.stop();
  lane_.cancel();
  if (keeper_.joinable()) keeper_.join();
}

std::shared_ptr<ServedModel> Engine::open(std::shared_ptr<const ModelFile> file, std::string hash,
                                          const SessionOptions& options) {
  const ModelId id = next_model_++;
  const auto seed = static_cast<std::uint32_t>(wiring_.seed + 2 * id);
  auto model = std::make_shared<ServedModel>(id, std::move(file), std::move(hash), options,
                                             settings(), pool_.get(), seed);
  const bool wants_gpu = model->rules.mode != GpuMode::kOff;
  if (options.max_rows > 0) model->cpu_seconds_per_row = measure_cpu_seconds_per_row(model->cpu);
  if (is_forked()) return model;
  if (wants_gpu) start_keeper();
  supervisor_.add(model);
  return model;
}

void Engine::close(const ServedModel& model) {
  if (is_forked()) return;
  if (has_reporter_) reporter_->set_last_word(health());
  supervisor_.remove(model);
}

void Engine::reload(Settings next) {
  if (is_forked()) {
    throw Error(ErrorCode::kInvalidArgument,
                "cannot reload: this process is a fork of the one that made the runtime");
  }
  const std::lock_guard lock(reload_mutex_);
  keep_cpu_keys(next);
  next.package_dirs = settings().package_dirs;
  std::string hash = policy_hash(next);
  if (hash == policy_.load()->first) return;

  // What can fail comes first.
  const std::string news = cat("policy ", hash, " is now in force");
  const auto& policy = *policies_.try_emplace(std::move(hash), std::move(next)).first;
  if (policy.second.may_use_gpu()) start_keeper();
  if (policy.second.status_file != settings().status_file) report_to(policy.second.status_file);

  policy_ = &policy;
  supervisor_.reload(policy.second);
  log_.write(LogLevel::kInfo, news);
}

/// Sessions have packed their weights and sized their scratch for these, and use both with no lock.
void Engine::keep_cpu_keys(Settings& next) {
  const auto hold = [this](std::string_view key, auto& wanted, auto current) {
    if (std::exchange(wanted, current) == current) return;
    log_.write(LogLevel::kWarning, cat("a reload cannot change ", key,
                                       ", which stays as it is until the program restarts"));
  };
  hold("cpu.threads", next.cpu_threads, settings().cpu_threads);
  hold("cpu.instruction_set", next.instruction_set, settings().instruction_set);
}

void Engine::report_to(const std::string& status_file) {
  // The host may change its working folder later.
  std::string path = status_file.empty() ? "" : std::filesystem::absolute(status_file).string();
  if (has_reporter_) return reporter_->set_status_file(std::move(path));
  if (path.empty() && !wiring_.callbacks.on_state_change) return;
  reporter_.emplace(
      Reporter::Options{std::move(path), wiring_.callbacks.on_state_change},
      [this] { return health(); }, log_);
  has_reporter_ = true;
}

Health Engine::health() const {
  Health health;
  if (is_forked()) {
    Incident incident;
    incident.failure = name_of(Failure::kInitFailed);
    incident.cause = "fork_after_init";
    incident.explanation = "this process is a fork of the one that made the runtime";
    incident.advice = "Make the Runtime after the fork.";
    incident.actions = {"cpu"};
    incident.count = 1;
    incident.active = true;
    incident.first_seen = incident.last_seen = std::chrono::system_clock::now();
    health.state = State::kDegraded;
    health.restart_required = true;
    health.incidents = {incident};
  } else {
    health = supervisor_.health();
  }
  health.gpu_rows = gpu_rows_;
  health.cpu_rows = cpu_rows_;
  health.checked_rows = checked_rows_;
  health.policy_hash = policy_.load()->first;
  return health;
}

void Engine::count_rows(const Outcome& outcome, std::size_t checked_rows) {
  if (outcome.cpu_rows > 0) cpu_rows_ += outcome.cpu_rows;
  if (outcome.gpu_rows == 0) return;
  gpu_rows_ += outcome.gpu_rows;
  checked_rows_ += checked_rows;
}

bool Engine::is_forked() const { return ::getpid() != owner_; }

void Engine::start_keeper() {
  const std::lock_guard lock(keeper_mutex_);
  if (!keeper_.joinable()) keeper_ = start_background_thread("denserun-probe", [this] { keep(); });
}

void Engine::keep() {
  while (true) {
    try {
      const std::optional<Supervisor::Chore> chore = supervisor_.next_chore();
      if (!chore) return;
      if (ServedModel* model = chore->probe.get(); model && model->cpu_seconds_per_row == 0) {
        model->cpu_seconds_per_row = measure_cpu_seconds_per_row(model->cpu);
      }
      lane_.do_chore(chore->probe);
    } catch (const std::bad_alloc&) {
      // The chore is still due. An exception that left this thread would end the host.
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
    }
  }
}

}  // namespace denserun

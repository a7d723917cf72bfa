#include "testing/rig.hpp"

#include "launch.hpp"
#include "model/samples.hpp"
#include "policy/printer.hpp"
#include "policy/reader.hpp"
#include "supervisor/chunk_loop.hpp"
#include "support/text.hpp"
#include "testing/checks.hpp"

namespace denserun::testing {
namespace {

Settings settings_from(const Words& assignments) {
  std::vector<Layer> layers;
  for (const std::string& each : assignments) layers.push_back(layer_from_assignment(each));
  return read_policy(layers).settings;
}

}  // namespace

class Rig::ManualClock final : public Clock {
 public:
  [[nodiscard]] TimePoint now() const override { return now_; }

  void sleep_until(TimeLimit /*time*/, std::condition_variable& woken,
                   std::unique_lock<std::mutex>& lock) const override {
    sleeper_ = &woken;
    sleepers_mutex_ = lock.mutex();
    ++sleeps_;
    sleeps_.notify_all();
    woken.wait(lock);
  }

  /// With the sleeper's mutex held, its next sleep comes after it has seen the new time.
  void advance(Duration time) {
    sleeps_.wait(0);
    std::unique_lock lock(*sleepers_mutex_.load());
    now_ = now_.load() + time;
    const int before = sleeps_;
    sleeper_.load()->notify_all();
    lock.unlock();
    sleeps_.wait(before);
  }

 private:
  std::atomic<TimePoint> now_{};
  mutable std::atomic<std::condition_variable*> sleeper_ = nullptr;
  mutable std::atomic<std::mutex*> sleepers_mutex_ = nullptr;
  mutable std::atomic<int> sleeps_ = 0;
};

cudasim::Box& fresh_box() {
  cudasim::reset(cudasim::box());
  return cudasim::box();
}

Rig::Rig(const Words& settings) : clock_(std::make_shared<ManualClock>()) {
  const Settings first = settings_from(settings);
  const auto keep = [this](LogLevel /*level*/, std::string_view text) {
    const std::lock_guard lock(log_mutex_);
    log_ += cat(text, '\n');
  };
  engine_ = Engine::make({first, policy_hash(first), CudaLauncher(), clock_, {keep, {}}, 1});
}

Rig::~Rig() {
  engine_.reset();
  CHECK(cudasim::box().counters.violations == 0);
}

Rig::Served Rig::open_without_waiting(const Graph& graph, const SessionOptions& options) {
  return engine_->open(std::make_shared<ModelFile>(ModelFile{graph, make_samples(graph)}), "",
                       options);
}

Rig::Served Rig::open(const Graph& graph, const SessionOptions& options) {
  Served model = open_without_waiting(graph, options);
  engine_->supervisor().wait_until_ready(*model, std::nullopt);
  return model;
}

void Rig::close(const Served& model) { engine_->close(*model); }

void Rig::reload(const Words& settings) { engine_->reload(settings_from(settings)); }

Outcome Rig::run(const Served& model, Rows& rows, Deadline deadline) {
  const std::vector<InputView> inputs = rows.input_views();
  const std::vector<OutputView> outputs = rows.output_views();
  return answer(*engine_, model, Batch(model->graph(), inputs, outputs), deadline);
}

Outcome Rig::run_checked(const Served& model, std::size_t rows, Deadline deadline) {
  static std::atomic<std::uint32_t> seed = 1;
  Rows batch(model->graph(), rows, seed++);
  const Outcome outcome = run(model, batch, deadline);
  CHECK(batch.mistake() == "");
  CHECK(outcome.gpu_rows + outcome.cpu_rows == rows);
  return outcome;
}

void Rig::advance(Duration time) { clock_->advance(time); }

Health Rig::health() const { return engine_->health(); }

std::string Rig::log() const {
  const std::lock_guard lock(log_mutex_);
  return log_;
}

std::string summary(const Health& health) {
  std::vector<std::string> lines;
  lines.reserve(health.incidents.size());
  for (const Incident& each : health.incidents) {
    lines.push_back(cat(each.failure, '/', each.cause, ": ", join(each.actions, ", "),
                        each.active ? "" : " (over)"));
  }
  return join(lines, "; ");
}

}  // namespace denserun::testing

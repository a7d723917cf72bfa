#include "testing/rig.hpp"

#include "api/launch.hpp"
#include "model/samples.hpp"
#include "policy/reader.hpp"
#include "scheduler/request.hpp"
#include "support/text.hpp"
#include "testing/checks.hpp"
#include "testing/fake_gpu.hpp"

namespace denserun::testing {
namespace {

Settings settings_from(const Words& assignments) {
  std::vector layers{layer_from_assignment("gpu.hedge=false")};
  for (const std::string& each : assignments) layers.push_back(layer_from_assignment(each));
  return read_policy(layers).settings;
}

}  // namespace

cudasim::Box& fresh_box() {
  cudasim::reset(cudasim::box());
  return cudasim::box();
}

Rig::Rig(const Words& settings, std::span<FakeGpu> fakes, const std::string& root)
    : clock_(std::make_shared<ManualClock>()) {
  Engine::Wiring wiring = real_wiring(settings_from(settings));
  wiring.clock = clock_;
  wiring.seed = 1;
  wiring.host.root = root;
  wiring.callbacks.on_log = [this](LogLevel /*level*/, std::string_view text) {
    const std::lock_guard lock(log_mutex_);
    log_ += cat(text, '\n');
  };
  if (!fakes.empty()) {
    wiring.make_launcher = [this, fakes](int device, Log& /*log*/) {
      return fakes[device].launcher(*clock_, static_cast<int>(fakes.size()));
    };
  }
  engine_ = Engine::make(std::move(wiring));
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
  engine_->wait_until_ready(*model, std::nullopt);
  return model;
}

void Rig::close(const Served& model) { engine_->close(*model); }

void Rig::reload(const Words& settings) { engine_->reload(settings_from(settings)); }

Outcome Rig::run(const Served& model, Rows& rows, Deadline deadline) {
  const std::vector<InputView> inputs = rows.input_views();
  const std::vector<OutputView> outputs = rows.output_views();
  return answer(*engine_, *model, Batch(model->graph(), inputs, outputs), deadline);
}

Outcome Rig::run_checked(const Served& model, std::size_t rows, Deadline deadline) {
  static std::atomic<std::uint32_t> seed = 1;
  Rows batch(model->graph(), rows, seed++);
  const Outcome outcome = run(model, batch, deadline);
  CHECK(batch.mistake() == "");
  CHECK(outcome.gpu_rows + outcome.cpu_rows == rows);
  return outcome;
}

void Rig::advance(Duration time) {
  clock_->advance(time);
  engine_->investigator().wait_until_idle(std::nullopt);
}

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

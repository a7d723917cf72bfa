#include "denserun/drill.hpp"

#include <algorithm>

#include "internals.hpp"
#include "launch.hpp"
#include "supervisor/chunk_loop.hpp"
#include "support/text.hpp"

namespace denserun {
namespace {

/// Enough for every chunk to be spot-checked, and for a batch to shrink several times.
constexpr std::size_t kDrillRows = 400;

/// A model's sample rows, repeated, with room for the answers.
class RepeatedSamples {
 public:
  RepeatedSamples(const Model& model, std::size_t least_rows) : samples_(model.samples()) {
    const std::size_t repeats = (least_rows + samples_.rows - 1) / samples_.rows;
    for (const std::vector<float>& rows : samples_.inputs) {
      std::vector<float>& input = inputs_.emplace_back();
      for (std::size_t i = 0; i < repeats; ++i) input.insert(input.end(), rows.begin(), rows.end());
    }
    for (const TensorSpec& spec : model.outputs()) {
      Output& output = outputs_.emplace_back();
      if (spec.type == ElementType::kInt64) output = std::vector<std::int64_t>();
      std::visit([&](auto& values) { values.resize(repeats * samples_.rows * spec.width()); },
                 output);
    }
  }

  Outcome run(Engine& engine, const std::shared_ptr<ServedModel>& model) {
    const std::vector<InputView> inputs(inputs_.begin(), inputs_.end());
    std::vector<OutputView> outputs;
    for (Output& output : outputs_)
      std::visit([&](auto& values) { outputs.emplace_back(values); }, output);
    return answer(engine, model, Batch(model->graph(), inputs, outputs), std::nullopt);
  }

  [[nodiscard]] bool are_right() const {
    bool right = true;
    for (std::size_t output = 0; output < outputs_.size(); ++output) {
      const auto check = [&](const auto& values) {
        for (std::size_t i = 0; right && i < values.size(); ++i) {
          right = samples_.accepts(output, i % samples_.expected[output].size(),
                                   static_cast<float>(values[i]));
        }
      };
      std::visit(check, outputs_[output]);
    }
    return right;
  }

 private:
  using Output = std::variant<std::vector<float>, std::vector<std::int64_t>>;

  const Samples& samples_;
  std::vector<std::vector<float>> inputs_;
  std::vector<Output> outputs_;
};

std::string real_obstacle(const Health& health) {
  const auto incident = std::ranges::find_if(health.incidents, &Incident::active);
  return cat("it needs a GPU that serves this model (", incident->cause, ')');
}

Drill::Rehearsal rehearse(Failure failure, const Model& model, Settings settings,
                          const std::string& name) {
  Drill::Rehearsal result;
  result.failure = name_of(failure);
  const ModelRules rules = settings.rules_for(name);
  const bool needs_worker = failure == Failure::kTimeout || failure == Failure::kCrash;
  if (rules.mode == GpuMode::kOff) result.obstacle = "the policy keeps this model off the GPU";
  if (needs_worker && settings.isolation == Isolation::kThread)
    result.obstacle = "on a thread it would harm this process";
  if (!result.obstacle.empty()) return result;
  if (needs_worker) settings.isolation = Isolation::kProcess;

  RepeatedSamples rows(model, std::max(kDrillRows, rules.min_rows));
  const std::shared_ptr<Engine> engine = Engine::make(trial_wiring(settings, failure));
  auto began = std::chrono::system_clock::now();
  const auto served = engine->open(Internals::file_of(model), model.hash(), {name});
  engine->supervisor().wait_until_ready(*served, std::nullopt);
  if (failure != Failure::kInitFailed) {
    if (served->route != Route::kGpu) {
      result.obstacle = real_obstacle(engine->health());
      return result;
    }
    began = std::chrono::system_clock::now();
  }

  try {
    const Outcome outcome = rows.run(*engine, served);
    result.gpu_rows = outcome.gpu_rows;
    result.cpu_rows = outcome.cpu_rows;
  } catch (const Error&) {
    result.refused = true;
  }
  result.milliseconds =
      std::chrono::duration<double, std::milli>(std::chrono::system_clock::now() - began).count();
  result.right = result.refused || rows.are_right();
  const Health health = engine->health();
  for (const Incident& incident : health.incidents) {
    if (incident.last_seen < began) continue;
    if (incident.failure == result.failure) {
      result.cause = incident.cause;
      result.actions = incident.actions;
    } else if (result.actions.empty()) {
      result.obstacle =
          cat("a real fault came first: ", incident.failure, " (", incident.cause, ')');
    }
  }
  if (!result.actions.empty()) result.obstacle.clear();
  return result;
}

}  // namespace

bool Drill::found_trouble() const noexcept {
  return !std::ranges::all_of(rehearsals, &Rehearsal::right);
}

Drill drill(const Model& model, const Policy& policy, const std::string& name) {
  Drill result;
  for (std::size_t failure = 0; failure < kFailureNames.size(); ++failure) {
    result.rehearsals.push_back(
        rehearse(static_cast<Failure>(failure), model, Internals::settings_of(policy), name));
  }
  return result;
}

}  // namespace denserun

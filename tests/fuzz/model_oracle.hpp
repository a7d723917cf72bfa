#pragma once

#include <deque>
#include <vector>

#include "denserun/denserun.hpp"
#include "fuzzing.hpp"

namespace denserun::fuzzing {

inline std::optional<Model> load_model(std::string_view bytes, const LoadOptions& options = {}) {
  return unless_refused([&] { return Model::from_bytes(bytes.data(), bytes.size(), options); });
}

/// Runs the sample rows on the CPU, and returns whether each answer is the stored one.
inline bool answers_its_samples(const Model& model) {
  static const Policy policy = Policy(Policy::Environment::kIgnore).set("gpu.mode=off");
  const Samples& samples = model.samples();
  std::deque<std::vector<float>> floats;
  std::deque<std::vector<std::int64_t>> integers;
  std::vector<OutputView> outputs;
  for (const TensorSpec& spec : model.outputs()) {
    const std::size_t size = samples.rows * spec.width();
    outputs.push_back(spec.type == ElementType::kInt64 ? OutputView(integers.emplace_back(size))
                                                       : OutputView(floats.emplace_back(size)));
  }
  const std::vector<InputView> inputs(samples.inputs.begin(), samples.inputs.end());
  // A model may rightly refuse an integer that it makes of a sample, and cannot keep exact.
  if (const auto error = Runtime(policy).open(model).try_run(inputs, outputs).error)
    return std::string_view(error->what()).ends_with("would lose digits");

  for (std::size_t output = 0; output < outputs.size(); ++output) {
    const OutputView& view = outputs[output];
    for (std::size_t i = 0; i < view.size(); ++i) {
      const float value = view.type() == ElementType::kInt64
                              ? static_cast<float>(static_cast<std::int64_t*>(view.data())[i])
                              : static_cast<float*>(view.data())[i];
      if (!samples.accepts(output, i, value)) return false;
    }
  }
  return true;
}

inline Model saved_and_loaded(const Model& model) {
  const MemoryFile file;
  model.save(file.path());
  return Model::load(file.path());
}

/// An importer works the samples out from the graph, so whatever it accepts must answer them.
inline void check_import(std::string_view bytes, const LoadOptions& options = {}) {
  const std::optional<Model> model = load_model(bytes, options);
  if (!model) return;
  expect(answers_its_samples(*model), "the CPU agrees with the reference");
  const Model copy = saved_and_loaded(*model);
  expect(copy.hash() == model->hash() && copy.describe() == model->describe(),
         "a saved model loads as itself");
}

}  // namespace denserun::fuzzing

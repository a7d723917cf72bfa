#include "model/samples.hpp"

#include <cmath>
#include <limits>
#include <random>

#include "model/reference.hpp"

namespace denserun {
namespace {

/// Odd, so that repeating the samples never lines up with a power-of-two stride.
constexpr std::size_t kSampleRows = 5;

/// Uniform in [-1, 1]. The standard's distributions differ among libraries; its engines do not.
std::vector<float> random_values(std::size_t count, std::minstd_rand& engine) {
  std::vector<float> values(count);
  for (float& value : values) value = static_cast<float>(engine() % 2049) / 1024 - 1;
  return values;
}

/// The estimate's error, widened by what storing its value as a float loses.
float tolerance_of(const Estimate& estimate) {
  if (estimate.error == 0) return 0;
  const double lost = std::abs(estimate.value - static_cast<float>(estimate.value));
  const double tolerance = estimate.error + lost;
  return std::isfinite(tolerance) ? static_cast<float>(tolerance)
                                  : std::numeric_limits<float>::infinity();
}

}  // namespace

bool Samples::accepts(std::size_t output, std::size_t index, float value) const {
  return Estimate{expected.at(output).at(index), tolerances.at(output).at(index)}.admits(value);
}

Samples make_samples(const Graph& graph) {
  Samples samples;
  samples.rows = kSampleRows;
  std::minstd_rand engine(1);
  for (const Port& input : graph.inputs()) {
    samples.inputs.push_back(random_values(kSampleRows * input.spec.width(), engine));
  }
  samples.expected.resize(graph.outputs().size());
  samples.tolerances.resize(graph.outputs().size());

  const std::vector<InputView> inputs(samples.inputs.begin(), samples.inputs.end());
  for (std::size_t row = 0; row < kSampleRows; ++row) {
    const ReferenceRow reference(graph, inputs, row);
    for (std::size_t output = 0; output < graph.outputs().size(); ++output) {
      for (const Estimate& estimate : reference.output(output)) {
        samples.expected[output].push_back(static_cast<float>(estimate.value));
        samples.tolerances[output].push_back(tolerance_of(estimate));
      }
    }
  }
  return samples;
}

}  // namespace denserun

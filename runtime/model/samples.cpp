#include "model/samples.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <random>

#include "model/intake.hpp"
#include "model/reference.hpp"

namespace denserun {
namespace {

/// Odd, so that repeating the samples never lines up with a power-of-two stride.
constexpr std::size_t kSampleRows = 5;

/// Evenly spaced values, from `lowest` on.
struct InputRange {
  float lowest;
  float step;
  unsigned count;
};

constexpr std::array kInputRanges{
    InputRange{-1, 0x1p-10F, 2049},        // Features that have been scaled.
    InputRange{0x1p-10F, 0x1p-10F, 1023},  // Shares and probabilities.
    InputRange{0, 1, 2},                   // Flags, and ids that any table has.
    InputRange{1, 1, 9},                   // Categories and counts.
    InputRange{100, 0.25F, 4001},          // Measurements.
    InputRange{-0x1p-10F, 0x1p-20F, 2049}};

/// The standard's distributions differ among libraries; its engines do not.
std::vector<float> random_values(std::size_t count, InputRange range, std::minstd_rand& engine) {
  std::vector<float> values(count);
  for (float& value : values)
    value = range.lowest + range.step * static_cast<float>(engine() % range.count);
  return values;
}

std::vector<InputView> views_of(const Samples& samples) {
  return {samples.inputs.begin(), samples.inputs.end()};
}

/// Gives rows their answers.
Samples answer(const Graph& graph, std::size_t rows, std::vector<std::vector<float>> inputs) {
  Samples samples{rows, std::move(inputs)};
  samples.expected.resize(graph.outputs().size());
  samples.tolerances.resize(graph.outputs().size());
  for (std::size_t row = 0; row < rows; ++row) {
    const ReferenceRow reference(graph, views_of(samples), row);
    for (std::size_t output = 0; output < graph.outputs().size(); ++output) {
      for (const Estimate& estimate : reference.output(output)) {
        samples.expected[output].push_back(estimate.value);
        samples.tolerances[output].push_back(estimate.tolerance);
      }
    }
  }
  return samples;
}

std::vector<std::vector<float>> draw_rows(const Graph& graph, InputRange range) {
  std::minstd_rand engine(1);
  std::vector<std::vector<float>> inputs;
  for (const Port& input : graph.inputs())
    inputs.push_back(random_values(kSampleRows * input.spec.width(), range, engine));
  return inputs;
}

bool refuses_broken_products(const Graph& graph, const Samples& samples, std::size_t row) {
  std::array roundings{Rounding(), Rounding::broken(2), Rounding::broken(3)};
  bool refused = false;
  const auto judge = [&](ValueId value, const Versions& versions) {
    for (std::size_t output = 0; output < graph.outputs().size(); ++output) {
      if (graph.outputs()[output].value != value) continue;
      for (const std::vector<float>& answer : std::span(versions).subspan(1)) {
        for (std::size_t i = 0, index = row * answer.size(); i < answer.size(); ++i, ++index) {
          refused = refused || (std::isfinite(samples.expected[output][index]) &&
                                !samples.accepts(output, index, answer[i]));
        }
      }
    }
  };
  evaluate_row(graph, views_of(samples), row, roundings, judge);
  return refused;
}

bool has_decided_answer(const Samples& samples, std::size_t output) {
  for (std::size_t i = 0; i < samples.expected[output].size(); ++i) {
    if (std::isfinite(samples.expected[output][i] + samples.tolerances[output][i])) return true;
  }
  return false;
}

}  // namespace

bool Samples::accepts(std::size_t output, std::size_t index, float value) const {
  return Estimate{expected.at(output).at(index), tolerances.at(output).at(index)}.admits(value);
}

Samples make_samples(const Graph& graph) {
  const Intake intake(graph);
  const Graph core = intake.make_core();
  std::optional<Samples> first;
  for (const InputRange range : kInputRanges) {
    std::vector<std::vector<float>> inputs = draw_rows(graph, range);
    Samples samples = answer(core, kSampleRows, intake.take_in(inputs));
    const bool says_something = can_fail(core, samples);
    samples.inputs = std::move(inputs);
    if (says_something) return samples;
    if (!first) first = std::move(samples);
  }
  return std::move(first).value_or(Samples());
}

Samples tighten(const Graph& graph, Samples stored) {
  // A file may claim any number of rows, and each takes a while.
  if (stored.rows != kSampleRows) return make_samples(graph);
  const Samples fresh = answer(graph, stored.rows, stored.inputs);
  if (!can_fail(graph, fresh)) return make_samples(graph);
  for (std::size_t output = 0; output < stored.expected.size(); ++output) {
    for (std::size_t i = 0; i < stored.expected[output].size(); ++i) {
      // An answer that the graph does not give stays, for the check that will find it.
      if (!stored.accepts(output, i, fresh.expected[output][i]) &&
          !fresh.accepts(output, i, stored.expected[output][i]))
        continue;
      stored.expected[output][i] = fresh.expected[output][i];
      stored.tolerances[output][i] = fresh.tolerances[output][i];
    }
  }
  return stored;
}

bool can_fail(const Graph& graph, const Samples& samples) {
  const auto is_product = [](const Node& node) {
    return std::holds_alternative<Dense>(node.operation) ||
           std::holds_alternative<Product>(node.operation);
  };
  if (std::ranges::any_of(graph.nodes(), is_product)) {
    for (std::size_t row = 0; row < samples.rows; ++row) {
      if (refuses_broken_products(graph, samples, row)) return true;
    }
    return false;
  }
  bool all_constant = true;
  for (std::size_t output = 0; output < graph.outputs().size(); ++output) {
    if (graph.outputs()[output].spec.is_constant) continue;
    if (has_decided_answer(samples, output)) return true;
    all_constant = false;
  }
  return all_constant;
}

}  // namespace denserun

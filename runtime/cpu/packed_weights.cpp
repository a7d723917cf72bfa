#include "cpu/packed_weights.hpp"

#include <algorithm>
#include <cmath>

#include "support/numbers.hpp"

namespace denserun {
namespace {

/// With fewer outputs, looking for an input's zeros costs more than it saves.
constexpr std::size_t kOutputsToSkipZeros = 128;
/// The kernels ask for up to a panel beyond the one that they are at.
constexpr std::size_t kReadAhead = 2 * kMaxSlabDepth * kMaxPanelWidth;

std::size_t padded_outputs(const Dense& dense, const Kernels& kernels) {
  return dense.bias.size() == 1 ? 1 : round_up(dense.bias.size(), kernels.lanes);
}

std::size_t bias_floats(const Dense& dense) { return round_up(dense.bias.size(), kFloatsPerLine); }

std::size_t packed_floats(const Dense& dense, const Kernels& kernels) {
  const std::size_t inputs = dense.weights.size() / dense.bias.size();
  return bias_floats(dense) + round_up(inputs * padded_outputs(dense, kernels), kFloatsPerLine);
}

PackedDense pack(const Dense& dense, const Kernels& kernels, float* memory) {
  const std::size_t outputs = dense.bias.size();
  const std::size_t inputs = dense.weights.size() / outputs;
  const std::size_t depth = even_share(inputs, kMaxSlabDepth);
  std::ranges::copy(dense.bias, memory);
  float* next = memory + bias_floats(dense);
  const auto is_finite = [](float weight) { return std::isfinite(weight); };
  const bool skips_zeros =
      outputs >= kOutputsToSkipZeros && std::ranges::all_of(dense.weights, is_finite);
  const PackedDense layer{memory, next, inputs, outputs, depth, dense.activation, skips_zeros};

  for (std::size_t first = 0; first < inputs; first += depth) {
    for (std::size_t column = 0; column < outputs; column += kernels.panel_width) {
      const std::size_t width = std::min(kernels.panel_width, outputs - column);
      const std::size_t padded =
          std::min(kernels.panel_width, padded_outputs(dense, kernels) - column);
      for (std::size_t input = first; input < std::min(first + depth, inputs);
           ++input, next += padded) {
        std::copy_n(&dense.weights[input * outputs + column], width, next);
      }
    }
  }
  return layer;
}

}  // namespace

PackedWeights::PackedWeights(const Graph& graph, const Kernels& kernels) {
  std::size_t floats = kReadAhead;
  for (const Node& node : graph.nodes()) {
    if (const auto* dense = std::get_if<Dense>(&node.operation))
      floats += packed_floats(*dense, kernels);
  }
  memory_ = make_aligned_floats(floats);
  float* next = memory_.get();
  for (const Node& node : graph.nodes()) {
    const auto* dense = std::get_if<Dense>(&node.operation);
    layers_.push_back(dense == nullptr ? PackedDense() : pack(*dense, kernels, next));
    if (dense != nullptr) next += packed_floats(*dense, kernels);
  }
}

}  // namespace denserun

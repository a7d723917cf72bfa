#include "cpu/packed_weights.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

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

std::size_t weight_floats(const Dense& dense, const Kernels& kernels) {
  const std::size_t inputs = dense.weights.size() / dense.bias.size();
  return round_up(inputs * padded_outputs(dense, kernels), kFloatsPerLine);
}

/// All but the bias and the activation.
PackedDense pack(const Dense& dense, const Kernels& kernels, float* next) {
  const std::size_t outputs = dense.bias.size();
  const std::size_t inputs = dense.weights.size() / outputs;
  const std::size_t depth = even_share(inputs, kMaxSlabDepth);
  const auto is_finite = [](float weight) { return std::isfinite(weight); };
  const bool skips_zeros =
      outputs >= kOutputsToSkipZeros && std::ranges::all_of(dense.weights, is_finite);
  const PackedDense layer{nullptr, next, inputs, outputs, depth, {}, skips_zeros};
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

PackedWeights::PackedWeights(const Graph& graph, const Kernels& kernels)
    : layers_(graph.nodes().size()) {
  // Layers that share their weights, in the same shape, use those of the first one.
  std::map<std::pair<const float*, std::size_t>, ValueId> first_users;
  const auto first_user = [&](const Dense& dense, ValueId value) {
    return first_users.try_emplace({dense.weights.data(), dense.bias.size()}, value).first->second;
  };
  const auto for_each_layer = [&](auto visit) {
    for (ValueId value = 0; value < layers_.size(); ++value) {
      if (const auto* dense = std::get_if<Dense>(&graph.nodes()[value].operation))
        visit(*dense, value, first_user(*dense, value));
    }
  };

  std::size_t floats = kReadAhead;
  for_each_layer([&](const Dense& dense, ValueId value, ValueId first) {
    floats += bias_floats(dense) + (value == first ? weight_floats(dense, kernels) : 0);
  });
  memory_ = make_aligned_floats(floats);
  float* next = memory_.get();
  for_each_layer([&](const Dense& dense, ValueId value, ValueId first) {
    float* bias = std::exchange(next, next + bias_floats(dense));
    std::ranges::copy(dense.bias, bias);
    layers_[value] = value == first ? pack(dense, kernels, next) : layers_[first];
    layers_[value].bias = bias;
    layers_[value].activation = dense.activation;
    if (value == first) next += weight_floats(dense, kernels);
  });
}

}  // namespace denserun

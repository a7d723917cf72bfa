#include "cpu/packed_weights.hpp"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "model/weight_types.hpp"
#include "support/numbers.hpp"

namespace denserun {
namespace {

/// With fewer outputs, looking for an input's zeros costs more than it saves.
constexpr std::size_t kOutputsToSkipZeros = 128;
/// Fewer stay in a level 1 cache, from where floats come quicker than halves can be widened.
constexpr std::size_t kWeightsToHalve = 16384;
/// The kernels ask for up to a panel beyond the one that they are at.
constexpr std::size_t kReadAhead = 2 * kMaxSlabDepth * kMaxPanelWidth;

/// Of the copy for single rows, or kFloat32 if none would help.
WeightType half_type_for(const Dense& dense, const Kernels& kernels) {
  if (dense.weights.size() < kWeightsToHalve || dense.bias.size() < kernels.strip_width)
    return WeightType::kFloat32;
  const WeightType type = narrowest_type(dense.weights);
  return type == WeightType::kFloat16 && !kernels.loads_float16 ? WeightType::kFloat32 : type;
}

std::size_t band_depth_for(const Kernels& kernels) {
  // Where the system does not know, it says zero.
  static const std::size_t cache = std::max(::sysconf(_SC_LEVEL1_DCACHE_SIZE), 32L << 10);
  const std::size_t depth = cache * 5 / 6 / (kernels.strip_width * sizeof(float));
  return std::clamp(depth / 16 * 16, kMinBandDepth, kMaxBandDepth);
}

/// All but the constants and the activation.
PackedDense layout_of(const Dense& dense, const Kernels& kernels) {
  const std::size_t outputs = dense.bias.size();
  const std::size_t inputs = dense.weights.size() / outputs;
  const auto is_finite = [](float weight) { return std::isfinite(weight); };
  return {.inputs = inputs,
          .outputs = outputs,
          .slab_depth = even_share(inputs, kMaxSlabDepth),
          .band_depth = band_depth_for(kernels),
          .skips_zeros =
              outputs >= kOutputsToSkipZeros && std::ranges::all_of(dense.weights, is_finite),
          .half_type = half_type_for(dense, kernels)};
}

std::size_t padded_outputs(const PackedDense& layer, const Kernels& kernels) {
  return layer.outputs == 1 ? 1 : round_up(layer.outputs, kernels.lanes);
}

std::size_t halved_outputs(const PackedDense& layer, const Kernels& kernels) {
  if (layer.half_type == WeightType::kFloat32) return 0;
  return layer.outputs / kernels.strip_width * kernels.strip_width;
}

std::size_t bias_floats(const Dense& dense) { return round_up(dense.bias.size(), kFloatsPerLine); }

std::size_t weight_floats(const PackedDense& layer, const Kernels& kernels) {
  return round_up(layer.inputs * padded_outputs(layer, kernels), kFloatsPerLine);
}

std::size_t half_floats(const PackedDense& layer, const Kernels& kernels) {
  return layer.inputs * halved_outputs(layer, kernels) / 2;
}

/// Calls `visit(input, column)` in the packed order, for pieces that are `width` outputs wide.
void walk_slabs(const PackedDense& layer, std::size_t outputs, std::size_t width, auto visit) {
  for (std::size_t first = 0; first < layer.inputs; first += layer.slab_depth) {
    const std::size_t end = std::min(first + layer.slab_depth, layer.inputs);
    for (std::size_t column = 0; column < outputs; column += width) {
      for (std::size_t input = first; input < end; ++input) visit(input, column);
    }
  }
}

void pack_panels(const Dense& dense, const Kernels& kernels, PackedDense& layer, float* next) {
  layer.weights = next;
  const std::size_t width = kernels.panel_width;
  walk_slabs(layer, layer.outputs, width, [&](std::size_t input, std::size_t column) {
    std::copy_n(&dense.weights[input * layer.outputs + column],
                std::min(width, layer.outputs - column), next);
    next += std::min(width, padded_outputs(layer, kernels) - column);
  });
}

/// Where in a strip the weight for one of its outputs goes.
std::size_t place_in_strip(std::size_t output, WeightType type, std::size_t lanes) {
  if (type == WeightType::kFloat16) return output;
  const std::size_t vector = output / lanes;
  return vector / 2 * 2 * lanes + output % lanes * 2 + vector % 2;
}

void pack_strips(const Dense& dense, const Kernels& kernels, PackedDense& layer, float* memory) {
  auto* next = reinterpret_cast<std::uint16_t*>(memory);
  layer.halves = next;
  const std::size_t width = kernels.strip_width;
  walk_slabs(layer, halved_outputs(layer, kernels), width,
             [&](std::size_t input, std::size_t column) {
               for (std::size_t i = 0; i < width; ++i) {
                 next[place_in_strip(i, layer.half_type, kernels.lanes)] =
                     to_half(dense.weights[input * layer.outputs + column + i], layer.half_type);
               }
               next += width;
             });
}

}  // namespace

PackedWeights::PackedWeights(const DeviceGraph& graph, const Kernels& kernels)
    : layers_(graph.nodes().size()) {
  // Layers that share their weights, in the same shape, use those of the first one.
  std::map<std::pair<const float*, std::size_t>, ValueId> first_users;
  const auto first_user = [&](const Dense& dense, ValueId value) {
    return first_users.try_emplace({dense.weights.data(), dense.bias.size()}, value).first->second;
  };
  const auto for_each_layer = [&](auto visit) {
    for (ValueId value = 0; value < layers_.size(); ++value) {
      if (const auto* dense = std::get_if<Dense>(&graph.nodes()[value].operation))
        visit(*dense, layers_[value], layers_[first_user(*dense, value)]);
    }
  };

  std::size_t floats = kReadAhead;
  std::size_t floats_of_halves = 0;
  for_each_layer([&](const Dense& dense, PackedDense& layer, const PackedDense& first) {
    floats += bias_floats(dense);
    if (&layer != &first) return;
    layer = layout_of(dense, kernels);
    floats += weight_floats(layer, kernels);
    floats_of_halves += half_floats(layer, kernels);
  });
  memory_ = make_aligned_floats(floats + floats_of_halves);

  float* next = memory_.get();
  float* next_halves = next + floats;
  const auto take = [](float*& from, std::size_t count) {
    return std::exchange(from, from + count);
  };
  for_each_layer([&](const Dense& dense, PackedDense& layer, const PackedDense& first) {
    float* bias = take(next, bias_floats(dense));
    std::ranges::copy(dense.bias, bias);
    if (&layer == &first) {
      pack_panels(dense, kernels, layer, take(next, weight_floats(layer, kernels)));
      pack_strips(dense, kernels, layer, take(next_halves, half_floats(layer, kernels)));
    } else {
      layer = first;
    }
    layer.bias = bias;
    layer.activation = dense.activation;
  });
}

}  // namespace denserun

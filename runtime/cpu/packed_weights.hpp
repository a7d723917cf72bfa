#pragma once

#include <vector>

#include "cpu/aligned_floats.hpp"
#include "cpu/kernels.hpp"
#include "model/device_graph.hpp"

namespace denserun {

/// The constants of a graph's dense layers as one instruction set reads them. They lie in one
/// allocation, in the order of their use, so that reading ahead carries on into the next layer.
class PackedWeights {
 public:
  PackedWeights(const DeviceGraph& graph, const Kernels& kernels);

  /// Null unless `value` is made by a dense layer.
  [[nodiscard]] const PackedDense* layer(ValueId value) const {
    return layers_[value].outputs > 0 ? &layers_[value] : nullptr;
  }

 private:
  AlignedFloats memory_;
  std::vector<PackedDense> layers_;
};

}  // namespace denserun

#pragma once

#include <vector>

#include "cpu/aligned_floats.hpp"
#include "cpu/kernels.hpp"

namespace denserun {

/// The constants of a graph's dense layers as one instruction set reads them. They lie in one
/// allocation, in the order of their use, so that reading ahead carries on into the next layer.
class PackedWeights {
 public:
  PackedWeights(const Graph& graph, const Kernels& kernels);

  /// REQUIRES: `value` is made by a dense layer.
  [[nodiscard]] const PackedDense& layer(ValueId value) const { return layers_[value]; }

 private:
  AlignedFloats memory_;
  std::vector<PackedDense> layers_;
};

}  // namespace denserun

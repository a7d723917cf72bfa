#pragma once

#include <limits>
#include <span>

#include "model/graph.hpp"

namespace denserun::onnx {

/// What follows for a value from how it is made.
struct ValueFacts {
  static constexpr double kUnbounded = std::numeric_limits<double>::infinity();
  static constexpr std::size_t kBeyondHost = SIZE_MAX;

  /// It is computed from inputs that broadcast, and from no others.
  bool is_shared = false;
  // A Unix time suits fp32 only once an offset has been taken from it, and it has been scaled.
  bool keeps_offset = false;
  bool keeps_scale = false;
  /// No value's size is greater, if it holds integers as floats.
  double bound = kUnbounded;
  /// How many steps deep the host would have to compute it again, to have it too.
  std::size_t steps_from_host = 0;
};

ValueFacts facts_of_input(const TensorSpec& input);

/// `known` has those of the graph's earlier values.
ValueFacts facts_of(const Node& node, const Graph& graph, std::span<const ValueFacts> known);

}  // namespace denserun::onnx

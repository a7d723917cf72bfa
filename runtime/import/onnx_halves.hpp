#pragma once

// The graph has no 16-bit floats. It holds them as floats, which is the more exact, and rounds them
// as the file does only where that could change an answer by more than the rounding itself.

#include <string_view>
#include <unordered_set>

#include "import/onnx_operators.hpp"

namespace denserun::onnx {

/// x rounded to fp16 or bfloat16, and held as floats. For any other type, x.
Tensor round_to_halves(TensorGraph& graph, const Tensor& x, DataType type);

/// Knows which of a model's 16-bit values to round.
class HalfRounding {
 public:
  explicit HalfRounding(const ModelProto& model);

  /// Gives a node's real outputs the element type of its data, and rounds those that need it.
  void apply(const NodeContext& node, Tensors& outputs) const;
  [[nodiscard]] Tensor apply_to_input(TensorGraph& graph, std::string_view name,
                                      const Tensor& x) const;

 private:
  // The names from which, with no layer between, these are reached:
  std::unordered_set<std::string_view> reach_a_decision_;
  std::unordered_set<std::string_view> reach_an_output_;
};

}  // namespace denserun::onnx

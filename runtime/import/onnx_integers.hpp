#pragma once

// The graph has one kind of integer. These keep what the file's narrower ones mean.

#include "import/onnx_operators.hpp"

namespace denserun::onnx {

/// x as int32 holds it. What is in fp32 is refused long before it would wrap around.
Tensor as_int32(TensorGraph& graph, const Tensor& x);

/// Gives a node's integer outputs the element type of its data, and wraps their sums and products
/// around if that is int32. Throws Error for such arithmetic on a narrower type.
void keep_integer_type(const NodeContext& node, Tensors& outputs);

}  // namespace denserun::onnx

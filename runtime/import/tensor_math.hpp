#pragma once

// Arithmetic on tensors, in terms of the graph's row-wise operations.

#include "import/tensor_layout.hpp"

namespace denserun::onnx {

using Function = Activation::Kind;
using Operator = Arithmetic::Kind;

/// Rounds to fp32.
Tensor to_floats(TensorGraph& graph, Tensor x);
/// The same for integers. Doubles stay as they are.
Tensor to_reals(TensorGraph& graph, const Tensor& x);
/// What has been through a layer stays in fp32.
Tensor to_doubles(TensorGraph& graph, const Tensor& x);

/// Rounds towards zero. A row is refused if an integer of that many bits cannot hold the result.
Tensor truncate(TensorGraph& graph, const Tensor& x, std::int64_t bits = 64);

/// x, but `filler` in the rows that do not take the branch that is being translated. Such a row
/// must not be refused for what happens there.
Tensor where_branch_is_taken(TensorGraph& graph, const Tensor& x, const Tensor& filler);

/// The integer zero or the float, whichever x holds.
Tensor zero_like(const Tensor& x);

Tensor activate(TensorGraph& graph, const Tensor& x, Activation activation);

/// Broadcasts as NumPy does.
Tensor combine(TensorGraph& graph, Operator kind, const Tensor& left, const Tensor& right);

/// The same for what is left after a division.
Tensor remainder(TensorGraph& graph, Modulo kind, const Tensor& dividend, const Tensor& divisor);

/// `yes` where `condition` is not zero, and else `no`, even if the other is NaN.
Tensor choose(TensorGraph& graph, const Tensor& condition, const Tensor& yes, const Tensor& no);

/// NumPy's matmul.
Tensor multiply_matrices(TensorGraph& graph, const Tensor& a, const Tensor& b);

/// Applies an operation that keeps its operand's width to the values along `axes`, which ascend.
Tensor transform_along(TensorGraph& graph, const Tensor& x, const Axes& axes, Operation operation);

/// The same for one that gives a single value. The axes stay, with a size of one.
Tensor reduce_along(TensorGraph& graph, const Tensor& x, const Axes& axes, Operation operation);

Tensor sum_of_squares(TensorGraph& graph, const Tensor& x, const Axes& axes);
Tensor l1_length(TensorGraph& graph, const Tensor& x, const Axes& axes);
Tensor l2_length(TensorGraph& graph, const Tensor& x, const Axes& axes);

/// Leaves x as it is where the divisor is zero.
Tensor divide_unless_zero(TensorGraph& graph, const Tensor& x, const Tensor& divisor);

}  // namespace denserun::onnx

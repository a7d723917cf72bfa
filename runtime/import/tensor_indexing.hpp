#pragma once

// Steps that use a tensor's values as positions or as categories.

#include "import/tensor_math.hpp"

namespace denserun::onnx {

/// Adds an axis at position `axis`, along which each value of x is compared with a list.
Tensor compare_with_each(TensorGraph& graph, const Tensor& x, std::size_t axis, const Tensor& list);

/// The same with the indices below `depth`. A negative one counts from the end.
Tensor one_hot(TensorGraph& graph, const Tensor& indices, std::size_t axis, std::int64_t depth);

/// NumPy's take. If the indices depend on the input, x is a constant table and the axis its first.
Tensor gather_along(TensorGraph& graph, const Tensor& x, std::size_t axis, const Tensor& indices);

/// Each list along the last axis of `indices` names a slice of x by its axes after `batch_axes`,
/// which the two have in common.
Tensor gather_slices(TensorGraph& graph, const Tensor& x, const Tensor& indices,
                     std::size_t batch_axes);

}  // namespace denserun::onnx

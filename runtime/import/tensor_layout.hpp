#pragma once

// Steps that rearrange a tensor's values. Each throws Error where it would reach across rows.

#include <span>

#include "import/tensor_graph.hpp"

namespace denserun::onnx {

using Axes = std::vector<std::size_t>;

/// Throws MixesRows if the axis counts rows.
void require_within_row(const Tensor& x, std::size_t axis);

Tensor reshape(const TensorGraph& graph, const Tensor& x, Shape shape);

/// Adds axes of size one, at these ascending positions of the result.
Tensor insert_axes(const TensorGraph& graph, const Tensor& x, const Axes& axes);
/// Removes the axes at these ascending positions, which must have a size of one.
Tensor remove_axes(const TensorGraph& graph, const Tensor& x, const Axes& axes);

/// Axis i of the result is axis `order[i]` of x.
Tensor permute(TensorGraph& graph, const Tensor& x, const Axes& order);
Tensor swap_last_axes(TensorGraph& graph, const Tensor& x);

/// The slices of x at `indices` along one axis.
Tensor take(TensorGraph& graph, const Tensor& x, std::size_t axis,
            std::span<const std::size_t> indices);

/// The same for a run of neighbours.
Tensor slice_of(TensorGraph& graph, const Tensor& x, std::size_t axis, std::size_t first,
                std::size_t length);

Tensor concatenate(TensorGraph& graph, std::vector<Tensor> parts, std::size_t axis);

/// `length` slices of x from `first` on, with the scalar `filler` in those that lie outside x.
Tensor window(TensorGraph& graph, const Tensor& x, std::size_t axis, std::int64_t first,
              std::int64_t length, const Tensor& filler);

/// By NumPy's rules. A size that is the declared number of rows also stands for any number.
Shape broadcast_shapes(const TensorGraph& graph, const Shape& a, const Shape& b);

/// x with as many axes as `shape`, to which it broadcasts. A constant that was written out for the
/// declared number of rows is cut down to one, and refused if they differ.
Tensor align(TensorGraph& graph, const Tensor& x, const Shape& shape);

/// x with a size that counts rows, if it is a constant matrix that repeats one row as often as the
/// inputs declare. Otherwise x.
Tensor for_any_batch(TensorGraph& graph, const Tensor& x);

/// x repeated to fill `shape`, to which it broadcasts.
Tensor expand(TensorGraph& graph, const Tensor& x, const Shape& shape);

}  // namespace denserun::onnx

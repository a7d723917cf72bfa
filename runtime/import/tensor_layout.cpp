#include "import/tensor_layout.hpp"

#include <algorithm>
#include <numeric>

#include "model/refusal.hpp"

namespace denserun::onnx {
namespace {

/// How far apart neighbours lie along each axis.
std::vector<std::size_t> strides_of(const Tensor& x) {
  std::vector<std::size_t> strides(x.rank(), 1);
  for (std::size_t axis = x.rank(); axis-- > 1;) strides[axis - 1] = strides[axis] * x.extent(axis);
  return strides;
}

/// Reads x as if it had this shape and these strides.
Tensor restride(TensorGraph& graph, const Tensor& x, const Shape& shape,
                const std::vector<std::size_t>& strides) {
  graph.spend(count_values(shape));
  if (count_values(shape) == 0) return graph.pick(x, {}, shape);
  Positions positions{0};
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    const std::size_t block = positions.size();
    positions.resize(block * static_cast<std::size_t>(shape[axis].factor));
    for (std::size_t i = block; i < positions.size(); ++i) {
      positions[i] = positions[i - block] + static_cast<std::uint32_t>(strides[axis]);
    }
  }
  return graph.pick(x, std::move(positions), shape);
}

Shape with_rank(Shape shape, std::size_t rank) {
  shape.insert(shape.begin(), rank - shape.size(), Size{1});
  return shape;
}

bool is_written_out(const TensorGraph& graph, Size written, Size rows) {
  return !written.counts_rows() && rows.counts_rows() && rows.outer == 1 &&
         graph.declared(rows) == written.factor;
}

/// Whether x is a constant that is the same for each of the rows written out along `axis`.
bool repeats_one_row(TensorGraph& graph, const Tensor& x, std::size_t axis, Size rows) {
  if (!x.is_constant()) return false;
  const std::size_t inner = strides_of(x)[axis];
  const std::size_t block = inner * static_cast<std::size_t>(rows.factor);
  const std::size_t span = inner * x.extent(axis);
  graph.spend(x.count());
  const Tensor::Reals values = x.reals();
  for (std::size_t i = 0; i < values->size(); ++i) {
    if ((*values)[i] != (*values)[i / span * span + i % block]) return false;
  }
  return true;
}

/// The first row's part of a constant that has one for each row along `axis`.
Tensor first_row_of(TensorGraph& graph, const Tensor& x, std::size_t axis, Size rows) {
  if (!repeats_one_row(graph, x, axis, rows)) {
    unsupported("an operand of shape ", describe(x.shape),
                " does not fit a row: it differs from one row to the next");
  }
  std::vector<std::size_t> first(static_cast<std::size_t>(rows.factor));
  std::iota(first.begin(), first.end(), 0);
  Shape shape = x.shape;
  shape[axis] = rows;
  return graph.view(take(graph, x, axis, first), shape);
}

/// Integers are joined here, since those in a shape may count rows, which no float can.
std::vector<Size> interleave(const std::vector<Tensor>& parts, std::size_t groups) {
  std::vector<Size> values;
  for (std::size_t group = 0; group < groups; ++group) {
    for (const Tensor& part : parts) {
      const std::size_t length = part.integers().size() / groups;
      const auto run = std::span(part.integers()).subspan(length * group, length);
      values.insert(values.end(), run.begin(), run.end());
    }
  }
  return values;
}

/// Brings the parts to one shape but for `axis`, and returns the shape of the whole.
Shape conform(TensorGraph& graph, std::vector<Tensor>& parts, std::size_t axis) {
  Shape shape = std::ranges::min(parts, {}, &Tensor::is_constant).shape;
  Size total{0};
  for (Tensor& part : parts) {
    if (part.rank() != shape.size() || part.type != parts[0].type)
      malformed("its inputs differ in rank or type");
    require_within_row(part, axis);
    shape[axis] = part.shape[axis];
    part = align(graph, part, shape);
    if (part.shape != shape) {
      unsupported("the shapes ", describe(shape), " and ", describe(part.shape),
                  " cannot be joined");
    }
    total = total + part.shape[axis];
  }
  shape[axis] = total;
  return shape;
}

}  // namespace

void require_within_row(const Tensor& x, std::size_t axis) {
  if (!x.shape[axis].counts_rows()) return;
  throw MixesRows(cat("axis ", axis, " would mix the rows of a batch"));
}

Tensor reshape(const TensorGraph& graph, const Tensor& x, Shape shape) {
  if (product(shape) == product(x.shape))
    return graph.view(x, with_rows_kept(x.shape, std::move(shape)));
  const std::string complaint =
      cat("the shape ", describe(x.shape), " cannot become ", describe(shape));
  if (product(shape).counts_rows() || product(x.shape).counts_rows())
    unsupported(complaint, " for any number of rows");
  malformed(complaint);
}

Tensor insert_axes(const TensorGraph& graph, const Tensor& x, const Axes& axes) {
  Shape shape = x.shape;
  for (const std::size_t axis : axes)
    shape.insert(shape.begin() + static_cast<std::ptrdiff_t>(axis), Size{1});
  return graph.view(x, std::move(shape));
}

Tensor remove_axes(const TensorGraph& graph, const Tensor& x, const Axes& axes) {
  Shape shape;
  for (std::size_t axis = 0; axis < x.rank(); ++axis) {
    if (!std::ranges::binary_search(axes, axis)) {
      shape.push_back(x.shape[axis]);
      continue;
    }
    require_within_row(x, axis);
    if (x.extent(axis) != 1) malformed("an axis of size ", x.extent(axis), " cannot be removed");
  }
  return graph.view(x, std::move(shape));
}

Tensor permute(TensorGraph& graph, const Tensor& x, const Axes& order) {
  const std::vector<std::size_t> old_strides = strides_of(x);
  Shape shape;
  std::vector<std::size_t> strides;
  for (const std::size_t axis : order) {
    shape.push_back(x.shape[axis]);
    strides.push_back(old_strides[axis]);
  }
  return restride(graph, x, shape, strides);
}

Tensor swap_last_axes(TensorGraph& graph, const Tensor& x) {
  Axes order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[x.rank() - 2], order[x.rank() - 1]);
  return permute(graph, x, order);
}

Tensor take(TensorGraph& graph, const Tensor& x, std::size_t axis,
            std::span<const std::size_t> indices) {
  require_within_row(x, axis);
  Shape shape = x.shape;
  shape[axis] = size_of(indices.size());
  const std::size_t inner = strides_of(x)[axis];
  graph.spend(count_values(shape));
  Positions positions(count_values(shape));
  for (std::size_t i = 0; i < positions.size(); ++i) {
    const std::size_t slice = i / inner;
    const std::size_t source =
        slice / indices.size() * x.extent(axis) + indices[slice % indices.size()];
    positions[i] = static_cast<std::uint32_t>(source * inner + i % inner);
  }
  return graph.pick(x, std::move(positions), std::move(shape));
}

Tensor slice_of(TensorGraph& graph, const Tensor& x, std::size_t axis, std::size_t first,
                std::size_t length) {
  graph.spend(length);
  std::vector<std::size_t> indices(length);
  std::iota(indices.begin(), indices.end(), first);
  return take(graph, x, axis, indices);
}

Tensor concatenate(TensorGraph& graph, std::vector<Tensor> parts, std::size_t axis) {
  Shape shape = conform(graph, parts, axis);
  const Tensor::Type type = parts[0].type;
  const std::size_t groups = count_values(std::span(shape).first(axis));
  if (count_values(shape) == 0) return graph.pick(parts[0], {}, shape);
  std::erase_if(parts, [](const Tensor& part) { return part.count() == 0; });
  if (parts.size() == 1) return parts[0];
  if (type == Tensor::Type::kReal || !std::ranges::all_of(parts, &Tensor::is_constant)) {
    graph.widen_together(parts);
    return graph.emit(Concat{}, parts, groups, std::move(shape), type);
  }
  graph.spend(count_values(shape) * (sizeof(Size) / sizeof(float)));
  return make_constant(std::move(shape), interleave(parts, groups));
}

Tensor window(TensorGraph& graph, const Tensor& x, std::size_t axis, std::int64_t first,
              std::int64_t length, const Tensor& filler) {
  const std::int64_t size = x.shape[axis].factor;
  if (first == 0 && length == size) return x;
  require_within_row(x, axis);
  Shape slice = x.shape;
  slice[axis] = {1};
  const Tensor extended = concatenate(graph, {x, expand(graph, filler, slice)}, axis);
  graph.spend(count_values(Shape{{length}}));
  std::vector<std::size_t> indices;
  for (std::int64_t i = first, end = (Size{first} + Size{length}).factor; i < end; ++i)
    indices.push_back(static_cast<std::size_t>(i >= 0 && i < size ? i : size));
  return take(graph, extended, axis, indices);
}

Shape broadcast_shapes(const TensorGraph& graph, const Shape& a, const Shape& b) {
  Shape shape = with_rank(a, std::max(a.size(), b.size()));
  const Shape other = with_rank(b, shape.size());
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    Size& size = shape[axis];
    if (size == Size{1} || is_written_out(graph, size, other[axis])) {
      size = other[axis];
    } else if (other[axis] != size && other[axis] != Size{1} &&
               !is_written_out(graph, other[axis], size)) {
      unsupported("the shapes ", describe(a), " and ", describe(b), " do not combine row by row");
    }
  }
  require_rows_once(shape);
  return shape;
}

Tensor align(TensorGraph& graph, const Tensor& x, const Shape& shape) {
  Tensor aligned = graph.view(x, with_rank(x.shape, shape.size()));
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (is_written_out(graph, aligned.shape[axis], shape[axis]))
      aligned = first_row_of(graph, aligned, axis, shape[axis]);
  }
  return aligned;
}

Tensor for_any_batch(TensorGraph& graph, const Tensor& x) {
  const Size rows = graph.row_count(0);
  const bool has_batch_axis = x.rank() > 1 && is_written_out(graph, x.shape[0], rows);
  return has_batch_axis && repeats_one_row(graph, x, 0, rows) ? first_row_of(graph, x, 0, rows) : x;
}

Tensor expand(TensorGraph& graph, const Tensor& x, const Shape& shape) {
  const Tensor aligned = align(graph, x, shape);
  if (aligned.count() == count_values(shape)) return graph.view(aligned, shape);
  std::vector<std::size_t> strides = strides_of(aligned);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (aligned.extent(axis) == 1) strides[axis] = 0;
  }
  return restride(graph, aligned, shape, strides);
}

}  // namespace denserun::onnx

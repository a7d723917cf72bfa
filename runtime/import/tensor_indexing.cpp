#include "import/tensor_indexing.hpp"

#include <algorithm>
#include <numeric>

#include "model/refusal.hpp"

namespace denserun::onnx {
namespace {

std::size_t checked_position(std::int64_t index, std::int64_t size) {
  if (index < -size || index >= size)
    malformed("index ", index, " is out of range for size ", size);
  return static_cast<std::size_t>(index < 0 ? index + size : index);
}

/// Whether an integer equals one of these just when its nearest float does.
bool are_small(const std::vector<Size>& list) {
  constexpr auto kLimit = static_cast<std::int64_t>(kMaxWidth);
  return std::ranges::all_of(
      list, [](Size each) { return each.factor > -kLimit && each.factor < kLimit; });
}

}  // namespace

Tensor compare_with_each(TensorGraph& graph, const Tensor& x, std::size_t axis,
                         const Tensor& list) {
  Shape along(x.rank() + 1);
  along[axis] = size_of(list.count());
  // There may be thousands of comparisons, which the processors do much faster than the host.
  const Tensor keys = are_small(list.integers()) ? graph.narrow(x) : x;
  return combine(graph, Operator::kEqual, insert_axes(graph, keys, {axis}),
                 graph.view(list, along));
}

Tensor one_hot(TensorGraph& graph, const Tensor& indices, std::size_t axis, std::int64_t depth) {
  graph.spend(count_values(Shape{{depth}}) * (sizeof(Size) / sizeof(float)));
  std::vector<std::int64_t> all(static_cast<std::size_t>(depth));
  std::iota(all.begin(), all.end(), 0);
  // Rounding leaves an index outside the depth outside it.
  const Tensor rounded = to_floats(graph, indices);
  const Tensor negative = combine(graph, Operator::kGreater, real(0), rounded);
  const Tensor wrapped =
      combine(graph, Operator::kAdd, rounded,
              combine(graph, Operator::kMask, negative, real(static_cast<float>(depth))));
  return compare_with_each(graph, wrapped, axis, make_integer_list(all));
}

Tensor gather_along(TensorGraph& graph, const Tensor& x, std::size_t axis, const Tensor& indices) {
  require_within_row(x, axis);
  Shape shape = x.shape;
  shape.insert(shape.erase(shape.begin() + static_cast<std::ptrdiff_t>(axis)),
               indices.shape.begin(), indices.shape.end());
  if (!indices.is_constant()) {
    if (!x.is_constant() || axis != 0) {
      unsupported(
          "indices that depend on the input can only pick along the first axis of a constant");
    }
    if (x.count() == 0) malformed("there is nothing to pick from");
    Tensor y =
        graph.look_up(x, where_branch_is_taken(graph, indices, integer({0})), std::move(shape));
    y.labels = x.labels;
    return y;
  }
  graph.spend(indices.count());
  std::vector<std::size_t> positions;
  for (const std::int64_t index : indices.fixed_integers())
    positions.push_back(checked_position(index, x.shape[axis].factor));
  return graph.view(take(graph, x, axis, positions), std::move(shape));
}

Tensor gather_slices(TensorGraph& graph, const Tensor& x, const Tensor& indices,
                     std::size_t batch_axes) {
  if (batch_axes >= indices.rank()) malformed("its indices have too few axes");
  const std::size_t last = indices.rank() - 1;
  require_within_row(indices, last);
  const std::size_t named = indices.extent(last);
  if (named == 0 || batch_axes + named > x.rank()) malformed("its indices do not fit its data");
  if (batch_axes == 0 && named == 1)
    return gather_along(graph, x, 0, remove_axes(graph, indices, {last}));
  if (!indices.is_constant())
    unsupported(
        "indices that depend on the input can only pick along the first axis of a constant");

  const std::span<const Size> sizes = x.shape;
  Shape shape(sizes.begin(), sizes.begin() + static_cast<std::ptrdiff_t>(batch_axes));
  shape.insert(shape.end(), indices.shape.begin() + std::ssize(shape), indices.shape.end());
  const Tensor lists = align(graph, indices, shape);
  if (lists.shape != shape) unsupported("its indices and its data differ on a batch axis");
  const auto rest = sizes.subspan(batch_axes + named);
  shape.insert(shape.erase(shape.end() - 1), rest.begin(), rest.end());
  for (std::size_t i = 0; i < named; ++i) require_within_row(x, batch_axes + i);

  graph.spend(lists.count() + count_values(shape));
  const std::vector<std::int64_t> numbers = lists.fixed_integers();
  const std::size_t per_batch = count_values(std::span(lists.shape).subspan(batch_axes));
  const std::size_t length = count_values(rest);
  Positions positions;
  for (std::size_t first = 0; first < numbers.size(); first += named) {
    std::size_t slice = first / per_batch;
    for (std::size_t i = 0, axis = batch_axes; i < named; ++i, ++axis)
      slice = slice * x.extent(axis) + checked_position(numbers[first + i], x.shape[axis].factor);
    for (std::size_t i = 0; i < length; ++i)
      positions.push_back(static_cast<std::uint32_t>(slice * length + i));
  }
  return graph.pick(x, std::move(positions), std::move(shape));
}

}  // namespace denserun::onnx

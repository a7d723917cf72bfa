#include "import/tensor_graph.hpp"

#include <algorithm>

#include "model/reference.hpp"
#include "model/refusal.hpp"
#include "support/overloaded.hpp"

namespace denserun::onnx {
namespace {

/// Runs one operation on constants, with ideal rounding.
std::vector<float> work_out(Operation operation, std::span<const Tensor> operands,
                            std::size_t groups) {
  Graph graph;
  std::vector<ValueId> values;
  for (const Tensor& operand : operands) values.push_back(graph.add(Fill{*operand.reals()}, {}));
  const ValueId result = graph.add(std::move(operation), std::move(values), groups);
  graph.add_output({"", ElementType::kFloat32, {graph.width(result)}}, result);
  const ReferenceRow row(graph, {}, 0, ReferenceRow::Trials::kNone);
  std::vector<float> numbers;
  for (const Estimate& each : row.output(0)) numbers.push_back(each.value);
  return numbers;
}

Tensor constant_of_type(Tensor::Type type, Shape shape, std::vector<float> values) {
  if (type == Tensor::Type::kReal) return make_constant(std::move(shape), std::move(values));
  return make_constant(std::move(shape), to_integers(values));
}

std::vector<std::size_t> extents_of(std::span<const Size> sizes) {
  std::vector<std::size_t> extents;
  for (const Size size : sizes) extents.push_back(static_cast<std::size_t>(size.factor));
  return extents;
}

bool keeps_order(const Positions& positions) {
  std::uint32_t next = 0;
  return std::ranges::all_of(positions, [&](std::uint32_t position) { return position == next++; });
}

}  // namespace

Size TensorGraph::row_count(std::size_t axis) const {
  return {1, row_counts_[axis] == 1 ? 0 : 1U << axis};
}

std::uint32_t TensorGraph::all_row_axes() const {
  std::uint32_t axes = 0;
  for (std::size_t axis = 0; axis < row_counts_.size(); ++axis) axes |= row_count(axis).row_axes;
  return axes;
}

std::optional<std::int64_t> TensorGraph::declared(Size size) const {
  Size result{size.factor};
  for (std::size_t axis = 0; axis < row_counts_.size(); ++axis) {
    if ((size.row_axes & row_count(axis).row_axes) == 0) continue;
    if (row_counts_[axis] == 0) return std::nullopt;
    result = result * Size{row_counts_[axis]};
  }
  return result.factor;
}

Tensor TensorGraph::add_input(std::string name, Tensor::Type type, const Shape& leading,
                              const Shape& row) {
  Shape shape = leading;
  shape.insert(shape.end(), row.begin(), row.end());
  const ValueId value = graph_.add_input({std::move(name), ElementType::kFloat32, extents_of(row)});
  return {std::move(shape), type, value};
}

/// scikit-learn's regressors end in (3 x rows, 1), which is rows of three values.
std::vector<std::size_t> TensorGraph::row_shape_of(const Shape& shape) const {
  const auto last = std::ranges::find_if(shape.rbegin(), shape.rend(), &Size::counts_rows);
  if (last == shape.rend()) {
    const bool has_batch_axis = !shape.empty() && shape[0] == Size{1};
    return extents_of(std::span(shape).subspan(has_batch_axis ? 1 : 0));
  }
  std::vector<std::size_t> row = extents_of({last.base(), shape.end()});
  if (last->factor == 1) return row;
  if (row_counts_.size() > 1) unsupported("the shape ", describe(shape), " joins several rows");
  if (std::ranges::count(row, 1) == std::ssize(row)) row.clear();
  row.insert(row.begin(), static_cast<std::size_t>(last->factor));
  return row;
}

void TensorGraph::add_output(std::string name, const Tensor& tensor) {
  if (tensor.count() == 0) unsupported("it is empty");
  require_rows_in_order(tensor.shape);
  const bool is_one_row = all_row_axes() == 0 && tensor.rank() > 1 && tensor.shape[0] == Size{1};
  TensorSpec spec{std::move(name)};
  if (tensor.type == Tensor::Type::kInteger) spec.type = ElementType::kInt64;
  if (tensor.labels != nullptr && spec.type == ElementType::kInt64)
    spec.labels.assign(tensor.labels->begin(), tensor.labels->end());
  spec.is_constant = tensor.is_constant() && !product(tensor.shape).counts_rows() && !is_one_row;
  spec.row_shape = spec.is_constant ? extents_of(tensor.shape) : row_shape_of(tensor.shape);
  const ValueId value = value_of(tensor);
  // A constant for each step of a sequence, say, has too few rows to be an output.
  if (!spec.is_constant) static_cast<void>(view({{}, tensor.type, value}, tensor.shape));
  graph_.add_output(std::move(spec), value);
}

ValueId TensorGraph::value_of(const Tensor& tensor) {
  if (const auto* value = std::get_if<ValueId>(&tensor.data)) return *value;
  spend(tensor.count());
  return graph_.add(Fill{*tensor.reals()}, {});
}

Tensor TensorGraph::emit(Operation operation, std::span<const Tensor> operands, std::size_t groups,
                         Shape shape, Tensor::Type type) {
  if (count_values(shape) == 0) return constant_of_type(type, std::move(shape), {});
  spend(count_values(shape) + count_parameters(operation));
  if (std::ranges::all_of(operands, &Tensor::is_constant)) {
    if (std::holds_alternative<Dense>(operation)) spend(count_parameters(operation) * (groups - 1));
    for (const Tensor& operand : operands) spend(operand.count());
    return constant_of_type(type, std::move(shape),
                            work_out(std::move(operation), operands, groups));
  }
  std::vector<ValueId> values;
  for (const Tensor& operand : operands) values.push_back(value_of(operand));
  const ValueId result = graph_.add(std::move(operation), std::move(values), groups);
  return view({{}, type, result}, std::move(shape));
}

Tensor TensorGraph::pick(const Tensor& x, Positions positions, Shape shape) {
  if (positions.size() == x.count() && keeps_order(positions)) return view(x, std::move(shape));
  const Overloaded from{
      [&](ValueId /*value*/) {
        return emit(Select{std::move(positions)}, {&x, 1}, 1, shape, x.type);
      },
      [&]<class Value>(const std::shared_ptr<const std::vector<Value>>& values) {
        spend(positions.size() * sizeof(Value) / sizeof(float));
        std::vector<Value> picked;
        picked.reserve(positions.size());
        for (const std::uint32_t position : positions) picked.push_back((*values)[position]);
        return make_constant(shape, std::move(picked));
      },
  };
  return std::visit(from, x.data);
}

Tensor TensorGraph::view(Tensor x, Shape shape) const {
  count_values(shape);
  require_rows_once(shape);
  if (!x.is_constant() && product(shape).row_axes != all_row_axes()) {
    unsupported("the shape ", describe(shape), " has no place for the rows of a batch");
  }
  x.shape = std::move(shape);
  return x;
}

void TensorGraph::spend(std::size_t values) {
  if (values > allowance_) unsupported("the model works out far more values than it stores");
  allowance_ -= values;
}

}  // namespace denserun::onnx

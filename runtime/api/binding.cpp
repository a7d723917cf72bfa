#include "denserun/binding.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "support/axes.hpp"
#include "support/elements.hpp"
#include "support/reject.hpp"

namespace denserun {
namespace {

using axes::Sizes;

/// The layout in which `shape` has `row_shape` around some axes from `first_row_axis` on.
std::optional<Layout> around_rows(const Shape& shape, Sizes row_shape, std::size_t first_row_axis) {
  if (shape.size() < row_shape.size()) return std::nullopt;
  const Sizes before = row_shape.first(first_row_axis);
  const Sizes after = row_shape.subspan(first_row_axis);
  if (!std::ranges::equal(Sizes(shape).first(before.size()), before) ||
      !std::ranges::equal(Sizes(shape).last(after.size()), after))
    return std::nullopt;
  return Layout{{shape.begin() + std::ssize(before), shape.end() - std::ssize(after)},
                first_row_axis,
                {row_shape.begin(), row_shape.end()}};
}

std::optional<Layout> as_flat_rows(const Shape& shape, const TensorSpec& spec) {
  return around_rows(shape, std::array{spec.width()}, 0);
}

/// The last axes are a row, or a flat one, or a row without its axes of size one.
std::optional<Layout> with_rows_first(const Shape& shape, const TensorSpec& spec) {
  // Single values often come as a column, and their rows should not gain an axis from that.
  if (spec.row_shape.empty() && shape.size() == 2 && shape[1] == 1)
    return as_flat_rows(shape, spec);
  if (auto layout = around_rows(shape, spec.row_shape, 0)) return layout;
  if (auto layout = as_flat_rows(shape, spec)) return layout;
  Shape squeezed = spec.row_shape;
  std::erase(squeezed, 1);
  // For rows of one value, only a plain list is taken to lack the row's axis.
  return squeezed.empty() && shape.size() > 1 ? std::nullopt : around_rows(shape, squeezed, 0);
}

/// For an input whose source has the rows on a later axis, where they are not said to be first.
std::optional<Layout> with_rows_later(const Shape& shape, const TensorSpec& spec, AxisOrder order) {
  const bool has_source_rank = shape.size() == spec.row_shape.size() + 1;
  const auto as_in_source = [&] {
    return has_source_rank ? around_rows(shape, spec.row_shape, spec.source_row_axis)
                           : std::nullopt;
  };
  if (order == AxisOrder::kSource && has_source_rank) return as_in_source();
  if (!orders_differ(spec)) return as_in_source() ? as_in_source() : with_rows_first(shape, spec);
  if (shape == spec.row_shape) return with_rows_first(shape, spec);
  // With one axis in a row, a square fits the source too.
  return shape.size() <= 2 && !as_in_source() ? as_flat_rows(shape, spec) : std::nullopt;
}

std::string describe_shapes(const TensorSpec& spec, AxisOrder order) {
  if (spec.source_row_axis == 0)
    return cat("its rows have the shape ", axes::describe(spec.row_shape));
  const std::string source = axes::describe_rows(spec.row_shape, spec.source_row_axis);
  const std::string first = axes::describe_rows(spec.row_shape, 0);
  const std::string flat = cat("flat rows of (rows, ", spec.width(), ')');
  if (order == AxisOrder::kSource)
    return cat("it takes ", source, ", as the model's source does, or ", flat, "; for ", first,
               ", ask for rows first");
  if (order == AxisOrder::kRowsFirst)
    return cat("with rows first it takes ", first, " or ", flat, ", and not ", source);
  return cat("it takes ", flat, "; for ", source, " or ", first,
             ", set the parameter rows_first to false or true");
}

/// Those of the first input that has a row for each of the call's, if the others' pair with them.
const Shape& common_row_axes(const std::vector<TensorSpec>& specs,
                             const std::vector<Layout>& inputs) {
  const auto serves_all = [&](std::size_t i) {
    return specs[i].broadcasts && inputs[i].rows() == 1;
  };
  std::size_t first = 0;
  while (first + 1 < specs.size() && serves_all(first)) ++first;
  // A plain list of rows pairs with any layout, so each is held to the one with most axes so far.
  for (std::size_t i = first + 1, model = first; i < specs.size(); ++i) {
    if (serves_all(i)) continue;
    const Shape& own = inputs[i].row_axes;
    const Shape& other = inputs[model].row_axes;
    if (inputs[i].rows() != inputs[model].rows() ||
        (own.size() > 1 && other.size() > 1 && own != other)) {
      reject("input ", quote(specs[i].name), " has its rows laid out as ", axes::describe(own),
             ", but input ", quote(specs[model].name), " as ", axes::describe(other));
    }
    if (own.size() > other.size()) model = i;
  }
  return inputs[first].row_axes;
}

/// Whether the state that `output` is the next of came as flat rows. With no such input, whether
/// all that the source has on a later axis did, and there are any.
bool comes_flat(const TensorSpec& output, const std::vector<TensorSpec>& specs,
                const std::vector<Layout>& inputs) {
  std::optional<bool> are_all_flat;
  for (std::size_t i = 0; i < specs.size(); ++i) {
    if (specs[i].source_row_axis == 0) continue;
    const bool is_flat = inputs[i].row_shape.size() <= 1 && inputs[i].first_row_axis == 0;
    if (specs[i].row_shape == output.row_shape) return is_flat;
    are_all_flat = is_flat && are_all_flat.value_or(true);
  }
  return are_all_flat.value_or(false);
}

std::vector<const Tensor*> in_model_order(const std::vector<TensorSpec>& specs,
                                          const std::vector<Tensor>& tensors) {
  std::vector<const Tensor*> ordered(specs.size());
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const std::string& name = tensors[i].name;
    const std::size_t index = name.empty() ? i : find_port(specs, name, "input");
    if (index >= specs.size())
      reject("the model has ", count_of(specs.size(), "input"), ", but the call has ",
             tensors.size());
    if (std::exchange(ordered[index], &tensors[i]) != nullptr)
      reject("input ", quote(specs[index].name), " is given twice");
  }
  for (std::size_t i = 0; i < specs.size(); ++i) {
    if (ordered[i] == nullptr) reject("input ", quote(specs[i].name), " is missing");
  }
  return ordered;
}

/// A copy of a matrix of `lines` x `columns` equal pieces, with its two axes swapped.
std::vector<std::byte> transposed(const void* matrix, std::size_t bytes, std::size_t lines,
                                  std::size_t columns) {
  std::vector<std::byte> copy(bytes);
  const std::size_t piece = bytes / (lines * columns);
  const auto* from = static_cast<const std::byte*>(matrix);
  for (std::size_t line = 0; line < lines; ++line) {
    for (std::size_t column = 0; column < columns; ++column, from += piece)
      std::memcpy(&copy[(column * lines + line) * piece], from, piece);
  }
  return copy;
}

}  // namespace

bool orders_differ(const TensorSpec& spec) {
  return axes::product(Sizes(spec.row_shape).first(spec.source_row_axis)) > 1;
}

Shape Layout::shape() const {
  Shape shape;
  shape.reserve(row_axes.size() + row_shape.size());
  shape = row_shape;
  shape.insert(shape.begin() + static_cast<std::ptrdiff_t>(first_row_axis), row_axes.begin(),
               row_axes.end());
  return shape;
}

std::size_t Layout::rows() const noexcept { return axes::product(row_axes); }

std::size_t Layout::pieces() const noexcept {
  return axes::product(Sizes(row_shape).first(first_row_axis));
}

std::size_t find_port(const std::vector<TensorSpec>& specs, std::string_view name,
                      std::string_view kind) {
  const auto found = std::ranges::find(specs, name, &TensorSpec::name);
  if (found != specs.end()) return found - specs.begin();
  std::vector<std::string_view> names(specs.size());
  std::ranges::transform(specs, names.begin(), &TensorSpec::name);
  reject("the model has no ", kind, ' ', excerpt(name), "; it has ", quote_all(names));
}

Layout input_layout(const TensorSpec& input, const Shape& shape, AxisOrder order) {
  const bool has_rows_first = input.source_row_axis == 0 || order == AxisOrder::kRowsFirst;
  std::optional<Layout> layout =
      has_rows_first ? with_rows_first(shape, input) : with_rows_later(shape, input, order);
  if (layout) return std::move(*layout);
  reject("input ", quote(input.name), " has the shape ", axes::describe(shape), ", but ",
         describe_shapes(input, order));
}

std::vector<Layout> output_layouts(const Model& model, const std::vector<Layout>& inputs,
                                   AxisOrder order) {
  if (inputs.size() != model.inputs().size()) reject("there must be a layout for each input");
  const Shape& row_axes = common_row_axes(model.inputs(), inputs);
  std::vector<Layout> outputs;
  outputs.reserve(model.outputs().size());
  for (const TensorSpec& spec : model.outputs()) {
    Layout& layout = outputs.emplace_back(Layout{row_axes, 0, spec.row_shape});
    if (spec.source_row_axis == 0 || order == AxisOrder::kRowsFirst) continue;
    if (order == AxisOrder::kSource ? comes_flat(spec, model.inputs(), inputs)
                                    : orders_differ(spec)) {
      layout.row_shape = {spec.width()};
    } else if (order == AxisOrder::kSource && row_axes.size() == 1) {
      layout.first_row_axis = spec.source_row_axis;
    }
  }
  return outputs;
}

Binding::Binding(const Model& model, const std::vector<Tensor>& tensors, AxisOrder order) {
  const std::vector<TensorSpec>& specs = model.inputs();
  std::vector<Layout> layouts;
  layouts.reserve(specs.size());
  inputs_.reserve(specs.size());
  for (const Tensor* tensor : in_model_order(specs, tensors)) {
    const Layout& layout =
        layouts.emplace_back(input_layout(specs[layouts.size()], tensor->shape, order));
    const std::size_t size = axes::product(tensor->shape);
    const std::size_t element = traits_of(tensor->type).bytes;
    const std::size_t alignment = std::min(element, alignof(Text));
    const void* data = tensor->data;
    const bool is_in_place = (layout.pieces() == 1 || layout.rows() == 1) &&
                             (reinterpret_cast<std::uintptr_t>(data) & (alignment - 1)) == 0;
    if (!is_in_place && size > 0 && data != nullptr) {
      const std::size_t rows = layout.pieces() == 1 ? 1 : layout.rows();
      data = copies_.emplace_back(transposed(data, size * element, layout.pieces(), rows)).data();
    }
    inputs_.emplace_back(data, size, tensor->type);
  }
  outputs_ = output_layouts(model, layouts, order);
}

Outcome Binding::run(const Session& session, const Outputs& outputs,
                     const Deadline& deadline) const {
  const Outcome outcome = session.run(inputs_, outputs, deadline);
  for (std::size_t i = 0; i < outputs_.size(); ++i) arrange_output(i, outputs.data()[i]);
  return outcome;
}

void Binding::arrange_output(std::size_t index, OutputView rows) const {
  const Layout& layout = outputs_[index];
  if (layout.pieces() == 1 || layout.rows() <= 1) return;
  const std::size_t bytes = rows.size() * traits_of(rows.type()).bytes;
  std::ranges::copy(transposed(rows.data(), bytes, layout.rows(), layout.pieces()),
                    static_cast<std::byte*>(rows.data()));
}

}  // namespace denserun

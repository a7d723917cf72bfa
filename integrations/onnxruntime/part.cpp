#include "part.hpp"

#include <algorithm>
#include <set>
#include <span>

#include "support/axes.hpp"

namespace denserun::ort {
namespace {

template <class... Pieces>
[[noreturn]] void give_up(const Pieces&... reason) {
  throw Error(ErrorCode::kUnsupportedModel, cat(reason...));
}

const Dims& dims_of(const Value& value) {
  if (value.type != ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT)
    give_up("it works on shapes, and what goes with it could not be taken");
  if (!value.dims) give_up("ONNX Runtime does not know the shape of ", quote(value.name));
  if (std::ranges::count(*value.dims, 0) > 0) give_up(quote(value.name), " is empty");
  return *value.dims;
}

std::size_t product_of_known(std::span<const std::int64_t> dims) {
  std::size_t product = 1;
  for (const std::int64_t size : dims) product *= is_open(size) ? 1 : size;
  return product;
}

/// The axes that count rows. Where one input leaves a size open, it is open.
Dims declared_rows(const Boundary& boundary, const Model& model) {
  Dims rows;
  for (std::size_t i = 0; i < boundary.inputs.size(); ++i) {
    const TensorSpec& spec = model.inputs()[i];
    // Weights that are not constant would be copied for each row.
    if (spec.broadcasts)
      give_up(quote(spec.name), " is neither a constant nor has it a row for each of the batch");
    const Dims& dims = dims_of(*boundary.inputs[i]);
    const auto own =
        std::span(dims).subspan(spec.source_row_axis, dims.size() - spec.row_shape.size());
    rows.resize(std::max(rows.size(), own.size()), 1);
    for (std::size_t axis = 0; axis < own.size(); ++axis) {
      if (!is_open(rows[axis]) && own[axis] != 1) rows[axis] = own[axis];
    }
  }
  return rows;
}

/// Of the sizes before the first that is open.
std::size_t product_before_open(const Dims& dims) {
  return product_of_known({dims.begin(), std::ranges::find_if(dims, is_open)});
}

/// Whether the shape that ONNX Runtime has inferred, filled in as Part::Output says, has the rows
/// where the importer has them.
bool can_hold(const Dims& dims, const TensorSpec& spec, const Dims& rows) {
  const std::size_t values = product_of_known(rows) * spec.width();
  const auto open_axes = std::ranges::count_if(dims, is_open);
  if (std::ranges::none_of(rows, is_open) && open_axes == 0)
    return values == product_of_known(dims);
  if (std::ranges::count_if(rows, is_open) <= 1 && open_axes == 1) {
    const std::size_t slices = axes::product(std::span(spec.row_shape).first(spec.source_row_axis));
    return values % product_of_known(dims) == 0 &&
           product_before_open(dims) == slices * product_before_open(rows);
  }
  Dims expected = rows;
  expected.insert(expected.end(), spec.row_shape.begin(), spec.row_shape.end());
  return spec.source_row_axis == 0 && dims == expected;
}

/// The importer takes all inputs to have the same rows. In ONNX they need only fit where they meet,
/// which a Reshape can bring about in other ways.
void require_no_regrouping(const Node& node, const Boundary& boundary, const Dims& rows) {
  if (node.op_type != "Reshape" && node.op_type != "Flatten") return;
  const bool may_follow_other_input =
      boundary.inputs.size() > 1 && node.inputs.back()->follows_shapes;
  if (may_follow_other_input || std::ranges::count_if(rows, is_open) > 1)
    give_up("it may put the rows in other groups");
}

std::vector<std::size_t> find_sources(const Snapshot& graph, const Value& output,
                                      const std::vector<const Value*>& inputs) {
  std::vector<std::size_t> sources;
  std::set<const Value*> seen{nullptr};
  for (std::vector pending{&output}; !pending.empty();) {
    const Value* value = pending.back();
    pending.pop_back();
    if (!seen.insert(value).second) continue;
    if (const auto input = std::ranges::find(inputs, value); input != inputs.end()) {
      sources.push_back(input - inputs.begin());
    } else if (value->producer) {
      std::ranges::copy(graph.nodes()[*value->producer].inputs, std::back_inserter(pending));
    }
  }
  return sources;
}

Part import_with_constants(const OnnxSource& source, const std::vector<const Value*>& values) {
  std::vector<Constant> constants;
  for (const Value* value : values)
    check(value->handle.GetInitializer(constants.emplace_back(Constant{value->name, {}}).value));
  Part part{source, source.import(constants)};
  for (const Constant& constant : constants)
    part.constants.push_back({constant.name, constant.hash()});
  return part;
}

}  // namespace

Part import_part(const Snapshot& graph, const NodeIds& nodes) {
  const Boundary boundary(graph, nodes);
  for (const auto* values : {&boundary.inputs, &boundary.outputs}) {
    for (const Value* value : *values) dims_of(*value);
  }
  Part part = import_with_constants({graph, nodes, boundary}, boundary.constants);
  const Dims rows = declared_rows(boundary, part.model);
  for (const NodeId id : nodes) require_no_regrouping(graph.nodes()[id], boundary, rows);
  for (std::size_t i = 0; i < boundary.outputs.size(); ++i) {
    const Value& output = *boundary.outputs[i];
    const TensorSpec& spec = part.model.outputs()[i];
    std::vector<std::size_t> sources = find_sources(graph, output, boundary.inputs);
    if (spec.is_constant || sources.empty() || spec.type != ElementType::kFloat32 ||
        !can_hold(dims_of(output), spec, rows))
      give_up("the shape of ", quote(output.name), " does not follow from the number of rows");
    part.outputs.push_back({dims_of(output), std::move(sources)});
  }
  const auto joins_all = [&](const Part::Output& output) {
    return output.sources.size() == boundary.inputs.size();
  };
  if (std::ranges::none_of(part.outputs, joins_all))
    give_up("its inputs need not have the same rows");
  for (const Value* input : boundary.inputs) part.input_ranks.push_back(dims_of(*input).size());
  return part;
}

}  // namespace denserun::ort

#include "import/onnx_notes.hpp"

#include <algorithm>
#include <set>

#include "support/text.hpp"

namespace denserun::onnx {
namespace {

bool compares_other_floats(const ModelProto& model, const Graph& graph) {
  const auto casts_to_other_float = [](const NodeProto& node) {
    const auto to = node.attributes.find("to");
    if (node.op_type != "Cast" || to == node.attributes.end() || to->second.integers.empty())
      return false;
    const auto type = static_cast<DataType>(to->second.integers[0]);
    return is_real(type) && type != DataType::kFloat;
  };
  const auto compares_floats = [&](const Node& node) {
    const auto* arithmetic = std::get_if<Arithmetic>(&node.operation);
    return arithmetic != nullptr && arithmetic->is_comparison() && !node.is_wide();
  };
  return (std::ranges::any_of(model.nodes, casts_to_other_float) ||
          std::ranges::count(model.inputs, DataType::kDouble, &ValueInfoProto::type) > 0) &&
         std::ranges::any_of(graph.nodes(), compares_floats);
}

/// The inputs of doubles that are rounded before anything is done to them, though the file would
/// have gone on in doubles.
std::set<std::string_view> rounded_at_once(const ModelProto& model, const Graph& graph) {
  std::vector<bool> is_rounded(graph.nodes().size());
  for (const Node& node : graph.nodes()) {
    if (std::holds_alternative<Narrow>(node.operation)) is_rounded[node.operands[0]] = true;
  }
  std::set<std::string_view> names;
  for (const Port& input : graph.inputs()) {
    if (input.spec.exact_type != ElementType::kFloat64 || !is_rounded[input.value]) continue;
    const auto goes_on = [&](const NodeProto& node) {
      return node.op_type != "Cast" && std::ranges::count(node.reads, input.spec.name) > 0;
    };
    if (std::ranges::any_of(model.nodes, goes_on)) names.insert(input.spec.name);
  }
  return names;
}

/// Those whose values the file has in another order.
std::set<std::string_view> with_rows_moved(const Graph& graph) {
  std::set<std::string_view> names;
  for (const auto* ports : {&graph.inputs(), &graph.outputs()}) {
    for (const auto& [spec, value] : *ports) {
      const auto before = std::span(spec.row_shape).first(spec.source_row_axis);
      if (std::ranges::count(before, 1) != std::ssize(before)) names.insert(spec.name);
    }
  }
  return names;
}

}  // namespace

void add_notes(const ModelProto& model, const Graph& graph, std::vector<std::string>& notes) {
  if (compares_other_floats(model, graph)) {
    notes.emplace_back(
        "the model casts to float16 or float64, or takes float64, and compares such values after "
        "they have become float32, so values that are very close may come out otherwise");
  }
  if (const auto names = rounded_at_once(model, graph); !names.empty()) {
    notes.push_back(cat("float64 becomes float32, with 7 digits, before any offset is taken from ",
                        quote_all(names), "; subtract a large one, such as a time's, first"));
  }
  for (const Port& output : graph.outputs()) {
    if (!std::holds_alternative<Narrow>(graph.nodes()[output.value].operation)) continue;
    const auto declared = std::ranges::find(model.outputs, output.spec.name, &ValueInfoProto::name);
    if (declared->type == DataType::kDouble)
      notes.push_back(cat("output ", quote(output.spec.name), " is rounded to float32"));
  }
  if (const auto names = with_rows_moved(graph); !names.empty()) {
    notes.push_back(
        cat("in views and CSV the rows come first in ", quote_all(names),
            ", though the file has them on a later axis; arrays may have either order"));
  }
}

}  // namespace denserun::onnx

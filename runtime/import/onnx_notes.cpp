#include "import/onnx_notes.hpp"

#include <algorithm>
#include <set>

#include "support/text.hpp"

namespace denserun::onnx {
namespace {

/// Nothing unless it is a Cast.
std::optional<DataType> cast_by(const NodeProto& node) {
  const auto to = node.attributes.find("to");
  if (node.op_type != "Cast" || to == node.attributes.end() || to->second.integers.empty())
    return std::nullopt;
  return static_cast<DataType>(to->second.integers[0]);
}

bool compares_other_floats(const ModelProto& model, const Graph& graph) {
  const auto casts_to_other_float = [](const NodeProto& node) {
    const std::optional<DataType> type = cast_by(node);
    return type && is_real(*type) && type != DataType::kFloat;
  };
  const auto compares_floats = [&](const Node& node) {
    const auto* arithmetic = std::get_if<Arithmetic>(&node.operation);
    return arithmetic != nullptr && arithmetic->is_comparison() && !node.is_wide();
  };
  return (std::ranges::any_of(model.nodes, casts_to_other_float) ||
          std::ranges::count(model.inputs, DataType::kDouble, &ValueInfoProto::type) > 0) &&
         std::ranges::any_of(graph.nodes(), compares_floats);
}

/// Whether its result may be as large as an operand, for the little that changes in it.
bool keeps_offset(const Node& node) {
  using enum Arithmetic::Kind;
  if (const auto* arithmetic = std::get_if<Arithmetic>(&node.operation)) {
    const Arithmetic::Kind kind = arithmetic->kind;
    return kind == kMultiply || kind == kDivide || kind == kMin || kind == kMax;
  }
  const auto* activate = std::get_if<Activate>(&node.operation);
  return activate != nullptr ? activate->activation.kind == Activation::Kind::kIdentity
                             : !std::holds_alternative<Lookup>(node.operation);
}

/// Whether all that reads an input casts it to something narrower than doubles.
bool is_cast_down(std::string_view input, const ModelProto& model) {
  return std::ranges::all_of(model.nodes, [&](const NodeProto& node) {
    const std::optional<DataType> type = cast_by(node);
    return (type && type != DataType::kDouble) || std::ranges::count(node.reads, input) == 0;
  });
}

/// The wide inputs that are rounded from doubles before any offset is taken from them.
std::set<std::string_view> rounded_with_offset(const ModelProto& model, const Graph& graph) {
  const std::vector<Node>& nodes = graph.nodes();
  std::vector<bool> is_rounded(nodes.size());
  for (std::size_t value = nodes.size(); value-- > 0;) {
    const Node& node = nodes[value];
    const bool rounds = std::holds_alternative<Narrow>(node.operation) &&
                        nodes[node.operands[0]].type == ElementType::kFloat64;
    if (!rounds && !(is_rounded[value] && keeps_offset(node))) continue;
    for (const ValueId operand : node.operands) is_rounded[operand] = nodes[operand].is_wide();
  }
  std::set<std::string_view> names;
  for (const auto& [spec, value] : graph.inputs()) {
    if (is_rounded[value] && !is_cast_down(spec.name, model)) names.insert(spec.name);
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
  if (const auto names = rounded_with_offset(model, graph); !names.empty()) {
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

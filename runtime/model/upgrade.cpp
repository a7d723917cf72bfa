#include "model/upgrade.hpp"

#include <cmath>

#include "model/samples.hpp"
#include "model/traits.hpp"

namespace denserun {
namespace {

/// Older formats do not say which floats are integers, so that is worked out from how they are
/// made.
enum class Wholeness {
  kReal,
  kWhole,    ///< Such as a constant or a truth value, which may as well be a real.
  kInteger,  ///< Cast to an integer, or made from one.
};

bool are_whole(const std::vector<float>& values) {
  return std::ranges::all_of(values, [](float value) { return value == std::trunc(value); });
}

bool applies(const Node& node, Activation::Kind kind) {
  const auto* activate = std::get_if<Activate>(&node.operation);
  return activate != nullptr && activate->activation.kind == kind;
}

Wholeness wholeness_of(const Node& node, const Graph& graph, std::span<const Wholeness> known) {
  using enum Wholeness;
  if (node.is_wide() || node.is_input()) return kReal;
  if (const auto* fill = std::get_if<Fill>(&node.operation))
    return are_whole(fill->values) ? kWhole : kReal;
  if (is_any_of<ArgMax>(node.operation) || is_comparison(node.operation)) return kWhole;
  const Node& first = graph.nodes()[node.operands.front()];
  if (const auto* narrow = std::get_if<Narrow>(&node.operation))
    return narrow->must_be_exact ? kInteger : kReal;
  // A cast was spelled as the floor of what is above zero plus the ceiling of what is below.
  if (applies(first, Activation::Kind::kFloor) &&
      applies(graph.nodes()[node.operands.back()], Activation::Kind::kCeil))
    return kInteger;

  const auto* affine = std::get_if<Affine>(&node.operation);
  const auto* arithmetic = std::get_if<Arithmetic>(&node.operation);
  const bool keeps_wholes = affine != nullptr ? are_whole(affine->scale) && are_whole(affine->shift)
                            : arithmetic != nullptr
                                ? arithmetic->kind != Arithmetic::Kind::kDivide &&
                                      arithmetic->kind != Arithmetic::Kind::kPower
                                : is_any_of<Select, Concat>(node.operation);
  const auto [least, most] =
      std::ranges::minmax(node.operands, {}, [&](ValueId x) { return known[x]; });
  return keeps_wholes && known[least] != kReal ? known[most] : kReal;
}

Graph with_checks(const Graph& old) {
  std::vector<bool> is_read(old.nodes().size());
  for (const Node& node : old.nodes()) {
    for (const ValueId operand : node.operands) is_read[operand] = true;
  }
  Graph graph;
  std::vector<ValueId> renamed;
  std::vector<Wholeness> wholeness;
  auto input = old.inputs().begin();
  for (Node node : old.nodes()) {
    wholeness.push_back(wholeness_of(node, old, wholeness));
    const bool needs_check = wholeness.back() == Wholeness::kInteger &&
                             !never_rounds(node.operation) && !is_any_of<Narrow>(node.operation);
    // Whether the source asked for doubles to be rounded is not known either.
    auto* narrow = std::get_if<Narrow>(&node.operation);
    if (narrow != nullptr && old.nodes()[node.operands[0]].type == ElementType::kFloat64)
      narrow->must_be_exact = is_read[renamed.size()];
    for (ValueId& operand : node.operands) operand = renamed[operand];
    ValueId value = node.is_input() ? graph.add_input((input++)->spec)
                                    : graph.add(std::move(node.operation), node.operands,
                                                node.groups, node.type);
    if (needs_check) value = graph.add(Check{Check::Kind::kSmallInteger, {kMaxWidth}}, {value});
    renamed.push_back(value);
  }
  for (const Port& output : old.outputs()) graph.add_output(output.spec, renamed[output.value]);
  return graph;
}

}  // namespace

ModelFile upgrade(ModelFile file) {
  if (file.version == kFormatVersion) return file;
  Graph graph = with_checks(file.graph);
  Samples samples = renew_samples(graph, std::move(file.samples), file.version < 3);
  return {std::move(graph), std::move(samples)};
}

}  // namespace denserun

#include "model/fusion.hpp"

#include <algorithm>

#include "model/folding.hpp"
#include "model/formulas.hpp"
#include "model/refusal.hpp"

namespace denserun {
namespace {

/// A graph's parts, free to be rewritten. Nodes keep their places until the end.
struct Draft {
  std::vector<Node> nodes;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
};

/// How many outputs and needed nodes read each value.
std::vector<std::size_t> count_readers(const Draft& draft) {
  std::vector<std::size_t> readers(draft.nodes.size());
  for (const Port& output : draft.outputs) ++readers[output.value];
  for (std::size_t value = readers.size(); value-- > 0;) {
    if (readers[value] == 0) continue;
    for (const ValueId operand : draft.nodes[value].operands) ++readers[operand];
  }
  return readers;
}

bool changes_nothing(const Node& node) {
  const auto* affine = std::get_if<Affine>(&node.operation);
  return affine != nullptr && only_value(affine->scale) == 1.0F &&
         only_value(affine->shift) == 0.0F;
}

/// Each fold goes through all of a layer's weights, and rounds them once more.
constexpr std::size_t kMostFoldsPerNode = 16;

/// Bypasses each node that does nothing, or whose work the node before it can take over.
void fold_into_producers(Draft& draft) {
  std::vector<std::size_t> readers = count_readers(draft);
  std::vector<ValueId> maker(draft.nodes.size());
  std::vector<std::size_t> folds(draft.nodes.size());
  for (ValueId value = 0; value < draft.nodes.size(); ++value) {
    Node& node = draft.nodes[value];
    maker[value] = value;
    for (ValueId& operand : node.operands) operand = maker[operand];
    if (readers[value] == 0 || node.operands.size() != 1) continue;
    const ValueId source = node.operands[0];
    if (changes_nothing(node) || (readers[source] == 1 && folds[source]++ < kMostFoldsPerNode &&
                                  fold_backwards(draft.nodes[source], node))) {
      maker[value] = source;
      readers[source] += readers[value] - 1;
    }
  }
  for (Port& output : draft.outputs) output.value = maker[output.value];
}

void fold_into_readers(Draft& draft) {
  for (Node& node : draft.nodes) {
    if (node.operands.size() == 1) fold_forwards(draft.nodes[node.operands[0]], node);
  }
}

/// Leaves out the nodes that no output needs.
Graph finish(Draft draft) {
  const std::vector<std::size_t> readers = count_readers(draft);
  Graph graph;
  std::vector<ValueId> renamed(draft.nodes.size());
  for (const Port& input : draft.inputs) renamed[input.value] = graph.add_input(input.spec);
  for (ValueId value = 0; value < draft.nodes.size(); ++value) {
    Node& node = draft.nodes[value];
    if (readers[value] == 0 || node.is_input()) continue;
    for (ValueId& operand : node.operands) operand = renamed[operand];
    renamed[value] = graph.add(std::move(node.operation), std::move(node.operands), node.groups);
  }
  for (const Port& output : draft.outputs) graph.add_output(output.spec, renamed[output.value]);
  return graph;
}

}  // namespace

Graph fuse(const Graph& graph) {
  Draft draft{graph.nodes(), graph.inputs(), graph.outputs()};
  recognise_formulas(draft.nodes);
  fold_into_producers(draft);
  fold_into_readers(draft);
  return finish(std::move(draft));
}

Graph keep_outputs(const Graph& graph, const std::vector<std::string>& names) {
  std::vector<std::string_view> all;
  for (const Port& output : graph.outputs()) all.emplace_back(output.spec.name);
  Draft draft{graph.nodes(), graph.inputs(), {}};
  for (const std::size_t i : find_outputs(all, names)) draft.outputs.push_back(graph.outputs()[i]);
  return finish(std::move(draft));
}

std::vector<std::size_t> find_outputs(const std::vector<std::string_view>& names,
                                      const std::vector<std::string>& chosen) {
  std::vector<std::size_t> positions;
  for (const std::string& name : chosen) {
    const auto position = static_cast<std::size_t>(std::ranges::find(names, name) - names.begin());
    if (position == names.size()) {
      bad_option("the model has no output named ", quote(name), ", only ", quote_all(names));
    }
    if (std::ranges::count(positions, position) > 0)
      bad_option("output ", quote(name), " is chosen twice");
    positions.push_back(position);
  }
  return positions;
}

}  // namespace denserun

#include "model/fusion.hpp"

#include <algorithm>
#include <cmath>

namespace denserun {
namespace {

/// How many outputs and needed nodes read each value.
std::vector<std::size_t> count_readers(const Graph& graph) {
  std::vector<std::size_t> readers(graph.nodes().size());
  for (const Port& output : graph.outputs()) ++readers[output.value];
  for (std::size_t value = readers.size(); value-- > 0;) {
    if (readers[value] == 0) continue;
    for (const ValueId operand : graph.nodes()[value].operands) ++readers[operand];
  }
  return readers;
}

/// Refuses a scale that takes a weight out of fp32's normal range, where it would no longer give
/// the same sums.
bool absorb(Dense& dense, const Affine& affine) {
  const std::size_t width = dense.bias.size();
  const auto survives_scaling = [&](const std::vector<float>& values) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      const float scaled = values[i] * affine.scale[i % width];
      if (!std::isfinite(scaled) || (std::isnormal(values[i]) && !std::isnormal(scaled)))
        return false;
    }
    return true;
  };
  if (!survives_scaling(dense.weights) || !survives_scaling(dense.bias)) return false;
  for (std::size_t i = 0; i < dense.weights.size(); ++i) {
    dense.weights[i] *= affine.scale[i % width];
  }
  for (std::size_t i = 0; i < width; ++i) {
    dense.bias[i] = dense.bias[i] * affine.scale[i] + affine.shift[i];
  }
  return true;
}

/// Makes `producer` do the work of `next` too, if it can.
bool absorb(Operation& producer, const Operation& next) {
  auto* dense = std::get_if<Dense>(&producer);
  if (dense == nullptr || dense->activation.kind != Activation::Kind::kIdentity) return false;
  if (const auto* activate = std::get_if<Activate>(&next)) {
    dense->activation = activate->activation;
    return true;
  }
  const auto* affine = std::get_if<Affine>(&next);
  return affine != nullptr && absorb(*dense, *affine);
}

}  // namespace

Graph fuse(const Graph& graph) {
  const std::vector<std::size_t> readers = count_readers(graph);
  std::vector<Node> nodes = graph.nodes();

  // The node that makes each value once it has absorbed what it can.
  std::vector<ValueId> maker(nodes.size());
  for (ValueId value = 0; value < nodes.size(); ++value) {
    const Node& node = nodes[value];
    const bool sole_reader =
        readers[value] > 0 && node.operands.size() == 1 && readers[node.operands[0]] == 1;
    const bool absorbed =
        sole_reader && absorb(nodes[maker[node.operands[0]]].operation, node.operation);
    maker[value] = absorbed ? maker[node.operands[0]] : value;
  }

  Graph fused;
  std::vector<ValueId> renamed(nodes.size());
  for (const Port& input : graph.inputs()) renamed[input.value] = fused.add_input(input.spec);
  for (ValueId value = 0; value < nodes.size(); ++value) {
    Node& node = nodes[value];
    if (readers[value] == 0 || maker[value] != value || node.operands.empty()) continue;
    for (ValueId& operand : node.operands) operand = renamed[maker[operand]];
    renamed[value] = fused.add(std::move(node.operation), std::move(node.operands));
  }
  for (const Port& output : graph.outputs()) {
    fused.add_output(output.spec, renamed[maker[output.value]]);
  }
  return fused;
}

}  // namespace denserun

#include "model/device_graph.hpp"

#include "model/refusal.hpp"

namespace denserun {

DeviceGraph::DeviceGraph(const Graph& graph, bool has_checked_values)
    : answer_count_(graph.outputs().size() - (has_checked_values ? 1 : 0)) {
  inputs_ = graph.inputs();
  outputs_ = graph.outputs();
  total_width_ = graph.values_per_row();
  total_weights_ = graph.weights_per_row();
  for (const Node& node : graph.nodes()) {
    const auto add = [&]<class Kind>(const Kind& operation) {
      if constexpr (std::is_constructible_v<DeviceOperation, Kind>) {
        if (!node.is_wide())
          return nodes_.push_back({operation, node.operands, node.width, node.groups});
      }
      malformed("a processor cannot compute node ", nodes_.size());
    };
    std::visit(add, node.operation);
  }
}

Graph DeviceGraph::to_graph() const {
  Graph graph;
  auto input = inputs_.begin();
  for (const DeviceNode& node : nodes_) {
    const auto add = [&](const auto& operation) {
      return node.is_input() ? graph.add_input((input++)->spec)
                             : graph.add(operation, node.operands, node.groups);
    };
    std::visit(add, node.operation);
  }
  for (const Port& output : outputs_) graph.add_output(output.spec, output.value);
  return graph;
}

std::size_t DeviceGraph::product_rows_per_row() const {
  std::size_t most = 1;
  for (const DeviceNode& node : nodes_) {
    if (is_any_of<Dense>(node.operation)) most = std::max(most, node.groups);
  }
  return most;
}

}  // namespace denserun

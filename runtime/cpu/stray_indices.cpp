#include "cpu/stray_indices.hpp"

#include <algorithm>

#include "cpu/cpu_model.hpp"
#include "cpu/dispatch.hpp"
#include "model/fusion.hpp"

namespace denserun {
namespace {

/// The look-ups whose index could be anything. That of a classifier's label is one of its classes.
std::vector<const Node*> open_lookups(const Graph& graph) {
  std::vector<const Node*> lookups;
  for (const Node& node : graph.nodes()) {
    const auto* lookup = std::get_if<Lookup>(&node.operation);
    if (lookup == nullptr) continue;
    const Node& index = graph.nodes()[node.operands[0]];
    const bool is_class = std::holds_alternative<ArgMax>(index.operation) &&
                          graph.width(index.operands[0]) / index.groups <= lookup->entries();
    if (!is_class) lookups.push_back(&node);
  }
  return lookups;
}

/// Marks the rows in which one of `lookups` misses its table, and keeps the earliest in `first`.
void mark_strays(const Graph& graph, std::span<const Node* const> lookups,
                 std::span<const InputView> inputs, std::vector<bool>& is_stray,
                 StrayIndices& first) {
  std::vector<ValueId> indices(lookups.size());
  std::ranges::transform(lookups, indices.begin(), [](auto* node) { return node->operands[0]; });
  const Graph part = graph_of_values(graph, indices);
  const CpuModel cpu(part, *choose_instruction_set("auto").kernels);
  CpuModel::Block block(cpu, inputs, cpu.block_rows());
  for (std::size_t start = 0; start < is_stray.size(); start += cpu.block_rows()) {
    const std::size_t rows = std::min(cpu.block_rows(), is_stray.size() - start);
    block.compute({start, rows});
    for (std::size_t output = 0; output < lookups.size(); ++output) {
      const auto& lookup = std::get<Lookup>(lookups[output]->operation);
      for (std::size_t i = 0; i < rows * lookups[output]->groups; ++i) {
        const float index = block.output(output)[i];
        if (lookup.find(index) != nullptr) continue;
        const std::size_t row = start + i / lookups[output]->groups;
        if (first.rows == 0 || row < first.first_row) first = {1, row, index, lookup.entries()};
        is_stray[row] = true;
      }
    }
  }
}

}  // namespace

StrayIndices find_stray_indices(const Graph& graph, std::span<const InputView> inputs) {
  std::vector<bool> is_stray(count_rows(graph, inputs));
  StrayIndices strays;
  const std::vector<const Node*> lookups = open_lookups(graph);
  for (std::span rest(lookups); !rest.empty();) {
    const auto some = rest.first(std::min(rest.size(), kMaxPorts));
    mark_strays(graph, some, inputs, is_stray, strays);
    rest = rest.subspan(some.size());
  }
  if (strays.rows > 0) strays.rows = std::count(is_stray.begin(), is_stray.end(), true);
  return strays;
}

}  // namespace denserun

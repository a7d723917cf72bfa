#include "backend/footprint.hpp"

#include <algorithm>
#include <limits>

#include "model/scratch_plan.hpp"

namespace denserun {
namespace {

bool is_dense(const Node& node) { return std::holds_alternative<Dense>(node.operation); }

/// An upper bound, with every array aligned.
std::size_t constant_floats(const Node& node) {
  const std::size_t per_column = 2 * round_up(node.width, kConstantAlignment);
  const auto* dense = std::get_if<Dense>(&node.operation);
  if (dense == nullptr) return std::holds_alternative<Affine>(node.operation) ? per_column : 0;
  const std::size_t copies = node.width == 1 ? 1 + kPaddedColumns : 1;
  return per_column + copies * round_up(dense->weights.size(), kConstantAlignment);
}

}  // namespace

bool has_one_output_layer(const Graph& graph) {
  return std::ranges::any_of(graph.nodes(),
                             [](const Node& node) { return is_dense(node) && node.width == 1; });
}

bool uses_gemv(const Graph& graph, std::size_t rows) {
  return rows == 1 ? std::ranges::any_of(graph.nodes(), is_dense) : has_one_output_layer(graph);
}

std::size_t scratch_width(const Graph& graph) {
  return total_width(graph.inputs()) + plan_scratch(graph).width +
         (has_one_output_layer(graph) ? kPaddedColumns : 0);
}

std::size_t most_rows_within(std::size_t memory_limit, const Graph& graph) {
  std::size_t floats = memory_limit / sizeof(float);
  std::size_t widest = kPaddedColumns;
  for (const Node& node : graph.nodes()) {
    floats -= std::min(floats, constant_floats(node));
    widest = std::max(widest, node.width);
  }
  const std::size_t by_memory = floats / scratch_width(graph);
  const std::size_t rows = std::min(by_memory, std::numeric_limits<int>::max() / widest);
  return std::max<std::size_t>(rows - rows % kScratchRowMultiple, 1);
}

}  // namespace denserun

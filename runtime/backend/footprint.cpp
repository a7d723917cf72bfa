#include "backend/footprint.hpp"

#include <algorithm>
#include <limits>

#include "model/scratch_plan.hpp"

namespace denserun {
namespace {

bool is_dense(const DeviceNode& node) { return std::holds_alternative<Dense>(node.operation); }

bool has_one_output(const DeviceNode& node) { return is_dense(node) && node.group_width() == 1; }

/// An upper bound: a node has at most three arrays, and each is aligned.
std::size_t constant_floats(const DeviceNode& node, SharedArrays& shared) {
  if (std::holds_alternative<Select>(node.operation))
    return round_up(node.width, kConstantAlignment);
  const std::size_t parameters = count_parameters(node.operation);
  if (parameters == 0) return 0;
  const std::size_t padded = has_one_output(node) ? kPaddedColumns * parameters : 0;
  return shared.count_new_parameters(node.operation) + padded + 3 * kConstantAlignment;
}

/// Floats per row for the widest padded product.
std::size_t padded_width(const DeviceGraph& graph) {
  std::size_t widest = 0;
  for (const DeviceNode& node : graph.nodes()) {
    if (has_one_output(node)) widest = std::max(widest, kPaddedColumns * node.groups);
  }
  return widest;
}

}  // namespace

bool has_one_output_layer(const DeviceGraph& graph) {
  return std::ranges::any_of(graph.nodes(), has_one_output);
}

bool uses_gemv(const DeviceGraph& graph, std::size_t rows) {
  return std::ranges::any_of(graph.nodes(), [&](const DeviceNode& node) {
    return has_one_output(node) || (is_dense(node) && rows * node.groups == 1);
  });
}

std::size_t scratch_width(const DeviceGraph& graph) {
  return total_width(graph.inputs()) + plan_scratch(graph).width + padded_width(graph);
}

std::size_t most_rows_within(std::size_t memory_limit, const DeviceGraph& graph) {
  std::size_t floats = memory_limit / sizeof(float);
  std::size_t widest = padded_width(graph);
  SharedArrays shared;
  for (const DeviceNode& node : graph.nodes()) {
    floats -= std::min(floats, constant_floats(node, shared));
    widest = std::max(widest, node.width);
  }
  const std::size_t by_memory = floats / scratch_width(graph);
  const std::size_t rows = std::min(by_memory, std::numeric_limits<int>::max() / widest);
  return std::max<std::size_t>(rows - rows % kScratchRowMultiple, 1);
}

}  // namespace denserun

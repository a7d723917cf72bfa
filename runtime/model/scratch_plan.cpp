#include "model/scratch_plan.hpp"

#include <algorithm>
#include <numeric>

namespace denserun {

std::vector<std::size_t> last_readers(const DeviceGraph& graph) {
  const std::vector<DeviceNode>& nodes = graph.nodes();
  std::vector<std::size_t> last(nodes.size());
  for (std::size_t reader = 0; reader < nodes.size(); ++reader) {
    for (const ValueId operand : nodes[reader].operands) last[operand] = reader;
  }
  for (const Port& output : graph.outputs()) last[output.value] = nodes.size();
  return last;
}

ScratchPlan plan_scratch(const DeviceGraph& graph) {
  const std::vector<DeviceNode>& nodes = graph.nodes();
  std::vector<std::size_t> last_reader = last_readers(graph);
  std::vector<std::size_t> slot_of(nodes.size());
  std::vector<std::size_t> slot_widths;
  std::vector<std::size_t> free_slots;

  for (std::size_t value = 0; value < nodes.size(); ++value) {
    if (nodes[value].is_input()) continue;
    if (free_slots.empty()) {
      free_slots.push_back(slot_widths.size());
      slot_widths.push_back(0);
    }
    const std::size_t slot = slot_of[value] = free_slots.back();
    free_slots.pop_back();
    slot_widths[slot] = std::max(slot_widths[slot], nodes[value].width);
    for (const ValueId operand : nodes[value].operands) {
      if (nodes[operand].is_input() || last_reader[operand] != value) continue;
      free_slots.push_back(slot_of[operand]);
      last_reader[operand] = 0;  // x + x frees x once.
    }
  }

  std::vector<std::size_t> starts(slot_widths.size() + 1);
  std::partial_sum(slot_widths.begin(), slot_widths.end(), starts.begin() + 1);
  ScratchPlan plan{{}, starts.back()};
  for (const std::size_t slot : slot_of) plan.offsets.push_back(starts[slot]);
  return plan;
}

}  // namespace denserun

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

/// The rows in which an index misses its table.
class StrayRows {
 public:
  explicit StrayRows(std::size_t rows) : is_stray_(rows) {}

  void add(std::size_t row, WideNumber index, const Lookup& table) {
    if (summary_.rows == 0 || row < summary_.first_row)
      summary_ = {summary_.rows, row, rounded_to<float>(index), table.entries()};
    if (!is_stray_[row]) ++summary_.rows;
    is_stray_[row] = true;
  }

  [[nodiscard]] const StrayIndices& summary() const { return summary_; }

 private:
  std::vector<bool> is_stray_;
  StrayIndices summary_;
};

/// `inputs` are the `rows` of a call, as `core` takes them.
void find_in_core(const Graph& core, std::span<const Node* const> lookups,
                  std::span<const InputView> inputs, RowRange rows, StrayRows& strays) {
  std::vector<ValueId> indices(lookups.size());
  std::ranges::transform(lookups, indices.begin(), [](auto* node) { return node->operands[0]; });
  const Graph part = graph_of_values(core, indices);
  const CpuModel cpu(part, *choose_instruction_set("auto").kernels);
  CpuModel::Block block(cpu, inputs, cpu.block_rows());
  for (std::size_t start = 0; start < rows.count; start += cpu.block_rows()) {
    const std::size_t count = std::min(cpu.block_rows(), rows.count - start);
    block.compute({start, count});
    for (std::size_t output = 0; output < lookups.size(); ++output) {
      const auto& lookup = std::get<Lookup>(lookups[output]->operation);
      const std::size_t groups = lookups[output]->groups;
      for (std::size_t i = 0; i < count * groups; ++i) {
        const float index = block.output(output)[i];
        if (lookup.find(index) == nullptr)
          strays.add(rows.first + start + i / groups, index, lookup);
      }
    }
  }
}

}  // namespace

StrayIndices find_stray_indices(const Intake& intake, std::span<const InputView> inputs) {
  const std::size_t rows = count_rows(intake.graph(), inputs);
  if (open_lookups(intake.graph()).empty()) return {};
  const Graph core = intake.make_core();
  const std::vector<const Node*> lookups = open_lookups(core);
  StrayRows strays(rows);
  IntakeSlice slice(intake);
  for (std::size_t first = 0; first < rows; first += intake.slice_rows()) {
    const RowRange range{first, std::min(intake.slice_rows(), rows - first)};
    slice.take(inputs, {}, range, std::bind_front(&StrayRows::add, &strays));
    for (std::span rest(lookups); !rest.empty();) {
      const auto some = rest.first(std::min(rest.size(), kMaxPorts));
      find_in_core(core, some, slice.core_inputs(), range, strays);
      rest = rest.subspan(some.size());
    }
  }
  return strays.summary();
}

}  // namespace denserun

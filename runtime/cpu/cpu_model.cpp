#include "cpu/cpu_model.hpp"

#include <algorithm>

#include "cpu/copies.hpp"
#include "support/overloaded.hpp"

namespace denserun {
namespace {

/// Enough rows to repay reading each panel of weights, few enough to stay in a level 2 cache, and a
/// multiple of both the tile's height and a cache line.
constexpr std::size_t kBlockRows = 96;
/// Very wide models get shorter blocks.
constexpr std::size_t kMostScratchFloats = std::size_t{4} << 20;

std::size_t block_rows_for(const ScratchPlan& plan) {
  return std::clamp<std::size_t>(kMostScratchFloats / (plan.width + 1), 1, kBlockRows);
}

/// Lays the constants out as PackedDense describes.
AlignedFloats pack(const Dense& dense, const Kernels& kernels) {
  const std::size_t outputs = dense.bias.size();
  const std::size_t inputs = dense.weights.size() / outputs;
  const std::size_t lanes = outputs == 1 ? 1 : kernels.lanes;
  const auto padded = [&](std::size_t columns) { return (columns + lanes - 1) / lanes * lanes; };

  AlignedFloats panels = make_aligned_floats((inputs + 1) * padded(outputs));
  float* next = panels.get();
  for (std::size_t first = 0; first < outputs; first += kernels.panel_width) {
    const std::size_t columns = std::min(kernels.panel_width, outputs - first);
    const auto put = [&](const float* row) {
      std::copy_n(row + first, columns, next);
      next += padded(columns);
    };
    put(dense.bias.data());
    for (std::size_t input = 0; input < inputs; ++input) put(&dense.weights[input * outputs]);
  }
  return panels;
}

}  // namespace

CpuModel::CpuModel(const Graph& graph, const Kernels& kernels)
    : graph_(graph),
      kernels_(kernels),
      plan_(plan_scratch(graph)),
      block_rows_(block_rows_for(plan_)),
      input_index_(graph.nodes().size()),
      scratch_(plan_.width * block_rows_) {
  for (std::size_t i = 0; i < graph.inputs().size(); ++i) input_index_[graph.inputs()[i].value] = i;
  for (const Node& node : graph.nodes()) {
    const auto* dense = std::get_if<Dense>(&node.operation);
    panels_.push_back(dense == nullptr ? nullptr : pack(*dense, kernels));
  }
}

void CpuModel::run(const Batch& batch, RowRange range) const {
  Block block(*this, batch.inputs());
  for (std::size_t first = range.first; first < range.end(); first += block_rows_) {
    const RowRange rows{first, std::min(block_rows_, range.end() - first)};
    block.compute(rows);
    for (std::size_t i = 0; i < graph_.outputs().size(); ++i) batch.store(i, rows, block.output(i));
  }
}

CpuModel::Block::Block(const CpuModel& model, std::span<const InputView> inputs)
    : model_(model), inputs_(inputs), scratch_(model.scratch_.borrow()) {}

void CpuModel::Block::compute(RowRange range) {
  range_ = range;
  for (ValueId value = 0; value < model_.graph_.nodes().size(); ++value) compute_node(value);
}

const float* CpuModel::Block::output(std::size_t index) const {
  return matrix_of(model_.graph_.outputs()[index].value).values;
}

float* CpuModel::Block::scratch_of(ValueId value) const {
  return scratch_.get() + model_.plan_.offsets[value] * model_.block_rows_;
}

Matrix CpuModel::Block::matrix_of(ValueId value) const {
  const Node& node = model_.graph_.nodes()[value];
  if (!node.is_input()) return {scratch_of(value), range_.count, node.width};
  const InputView& input = inputs_[model_.input_index_[value]];
  return {input.data() + range_.first * node.width, range_.count, node.width};
}

void CpuModel::Block::compute_node(ValueId value) {
  const Node& node = model_.graph_.nodes()[value];
  const Kernels& kernels = model_.kernels_;
  const auto x = [&](std::size_t index = 0) {
    const Matrix whole = matrix_of(node.operands[index]);
    return Matrix{whole.values, whole.rows * node.groups, whole.width / node.groups};
  };
  float* y = scratch_of(value);
  const Overloaded kernel{
      [](const Input&) {},
      [&](const Dense& op) {
        kernels.dense({model_.panels_[value].get(), x().width, op.bias.size(), op.activation}, x(),
                      y);
      },
      [&](const Activate& op) {
        kernels.activate(op.activation, x().values, range_.count * node.width, y);
      },
      [&](const Affine& op) { kernels.affine(op.scale.data(), op.shift.data(), x(), y); },
      [&](const Arithmetic& op) { kernels.arithmetic(op.kind, x(0), x(1), y); },
      [&](const Softmax& op) { kernels.softmax(op.logarithm, x(), y); },
      [&](const ArgMax&) { kernels.argmax(x(), y); },
      [&](const Fill& op) { fill_rows(op, range_.count * node.groups, y); },
      [&](const Concat&) {
        for (std::size_t i = 0; i < node.operands.size(); y += x(i++).width)
          copy_rows(x(i), y, node.group_width());
      },
      [&](const Select& op) { select_columns(op, x(), y); },
      [&](const Reduce& op) { kernels.reduce(op.kind, x(), y); },
      [&](const LayerNorm& op) { kernels.layer_norm(op, x(), y); },
      [&](const Lookup& op) { look_up(op, x(), y); },
  };
  std::visit(kernel, node.operation);
}

}  // namespace denserun

#include "cpu/cpu_model.hpp"

#include <algorithm>
#include <atomic>

#include "cpu/copies.hpp"
#include "cpu/float_mode.hpp"
#include "support/numbers.hpp"
#include "support/overloaded.hpp"

namespace denserun {
namespace {

/// A multiple of the tile's height and of a cache line.
constexpr std::size_t kBlockRowMultiple = 48;
/// Narrow models get taller blocks, as far as their values fit in a level 1 cache.
constexpr std::size_t kNearFloats = 6144;
/// Very wide models get shorter ones.
constexpr std::size_t kMostScratchFloats = std::size_t{4} << 20;
/// Multiply-adds that take several times as long as waking a thread does: 25 to 100 microseconds.
constexpr std::size_t kWorkPerThread = std::size_t{2} << 20;
/// A few rows are bound by reading the weights. So where those fill a level 2 cache, each thread
/// had better read a part of each large layer than all of them for a part of the rows.
constexpr std::size_t kWeightsOfLargeLayer = std::size_t{1} << 17;
constexpr std::size_t kWeightsOfLargeModel = std::size_t{1} << 19;
constexpr std::size_t kFewRowsPerThread = 16;

/// In multiply-adds. Reading or activating a value costs about as much as eight.
std::size_t work_per_row(const DeviceGraph& graph) {
  return graph.weights_per_row() + 8 * graph.values_per_row();
}

std::size_t block_rows_for(const ScratchPlan& plan) {
  const std::size_t width = std::max<std::size_t>(plan.width, 4);
  const std::size_t near = kNearFloats / width / kBlockRowMultiple * kBlockRowMultiple;
  return near > 0 ? near : std::clamp<std::size_t>(kMostScratchFloats / width, 1, kDenseRows);
}

bool is_large(const PackedDense& layer, const Kernels& kernels) {
  return layer.inputs * layer.outputs >= kWeightsOfLargeLayer &&
         layer.outputs >= 2 * kernels.strip_width;
}

std::size_t most_rows_by_columns(const DeviceGraph& graph, const PackedWeights& weights,
                                 const Kernels& kernels, const ThreadPool* pool) {
  std::size_t shared = 0;
  for (ValueId value = 0; value < graph.nodes().size(); ++value) {
    const PackedDense* layer = weights.layer(value);
    if (layer != nullptr && is_large(*layer, kernels)) shared += layer->inputs * layer->outputs;
  }
  const bool is_worth_it =
      pool != nullptr && shared >= std::max(kWeightsOfLargeModel, work_per_row(graph) / 2);
  return is_worth_it ? kFewRowsPerThread * pool->threads() : 0;
}

}  // namespace

CpuModel::CpuModel(const DeviceGraph& graph, const Kernels& kernels, ThreadPool* pool)
    : CpuModel(graph, kernels, pool, plan_scratch(graph)) {}

CpuModel::CpuModel(const DeviceGraph& graph, const Kernels& kernels, ThreadPool* pool,
                   const ScratchPlan& plan)
    : graph_(graph),
      kernels_(kernels),
      pool_(pool),
      weights_(graph, kernels),
      scratch_width_(plan.width),
      dense_rows_per_row_(graph.product_rows_per_row()),
      block_rows_(block_rows_for(plan)),
      rows_per_thread_(divide_up(kWorkPerThread, std::max<std::size_t>(work_per_row(graph), 1))),
      most_rows_by_columns_(most_rows_by_columns(graph, weights_, kernels, pool)),
      scratch_(scratch_floats(block_rows_), pool == nullptr ? 1 : pool->threads()) {
  std::vector<std::size_t> indices = plan.offsets;
  for (std::size_t i = 0; i < graph.inputs().size(); ++i) indices[graph.inputs()[i].value] = i;
  const auto place_of = [&](ValueId value, std::size_t groups) {
    return Place{graph.nodes()[value].is_input(), indices[value], graph.width(value) / groups};
  };
  for (ValueId value = 0; value < graph.nodes().size(); ++value) {
    const DeviceNode& node = graph.nodes()[value];
    if (node.is_input()) continue;
    steps_.push_back(
        {&node.operation, weights_.layer(value), {}, place_of(value, node.groups), node.groups});
    for (const ValueId operand : node.operands)
      steps_.back().operands.push_back(place_of(operand, node.groups));
    if (const auto* select = std::get_if<Select>(&node.operation))
      steps_.back().run_length = run_length(*select);
  }
  for (const Port& output : graph.outputs()) outputs_.push_back(place_of(output.value, 1));
}

std::size_t CpuModel::workspace_floats(std::size_t rows) const {
  return std::min(rows * dense_rows_per_row_, kDenseRows) * kDenseWorkspace;
}

std::size_t CpuModel::scratch_floats(std::size_t rows) const {
  return workspace_floats(rows) + rows * scratch_width_;
}

void CpuModel::run(const DeviceRows& batch, RowRange range) const {
  const bool by_columns = range.count <= most_rows_by_columns_ && pool_ != nullptr;
  if (pool_ != nullptr && !by_columns && range.count >= 2 * rows_per_thread_) {
    return run_shared(batch, range, std::min(pool_->threads(), range.count / rows_per_thread_));
  }
  const std::size_t rows = range.count <= block_rows_ ? range.count : even_rows(range.count, 1);
  Block block(*this, batch.inputs, rows, by_columns ? pool_->threads() : 1);
  for (std::size_t first = range.first; first < range.end(); first += rows) {
    answer(block, batch, {first, std::min(rows, range.end() - first)});
  }
}

/// The height of blocks that are nearly equal, and whose number is a multiple of `threads`.
std::size_t CpuModel::even_rows(std::size_t rows, std::size_t threads) const {
  const std::size_t share = even_share(divide_up(rows, threads), block_rows_);
  return share < block_rows_ - block_rows_ / 16 ? share : block_rows_;
}

/// Whichever thread is free takes the next blocks, so one that is held up holds up little.
void CpuModel::run_shared(const DeviceRows& batch, RowRange range, std::size_t threads) const {
  const std::size_t rows = even_rows(range.count, threads);
  const std::size_t turn = rows * divide_up(rows_per_thread_ / 4 + 1, rows);
  std::atomic<std::size_t> next = range.first;
  pool_->share(threads, [&] {
    try {
      Block block(*this, batch.inputs, rows);
      for (std::size_t first = next.fetch_add(turn); first < range.end();
           first = next.fetch_add(turn)) {
        const std::size_t end = std::min(first + turn, range.end());
        for (; first < end; first += rows)
          answer(block, batch, {first, std::min(rows, end - first)});
      }
    } catch (const std::bad_alloc&) {
      // It had no scratch, and so took no rows. The others do them.
    }
  });
  if (next < range.end()) throw std::bad_alloc();
}

void CpuModel::answer(Block& block, const DeviceRows& batch, RowRange rows) const {
  block.compute(rows);
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    const std::size_t width = outputs_[i].width;
    std::copy_n(block.output(i), rows.count * width,
                floats_in(batch.outputs[i]) + rows.first * width);
  }
}

CpuModel::Block::Block(const CpuModel& model, std::span<const InputView> inputs, std::size_t rows,
                       std::size_t threads)
    : model_(model),
      inputs_(inputs),
      capacity_(rows),
      threads_(threads),
      borrowed_(model.scratch_floats(rows) <= at_hand_.size() ? ScratchPool::Loan()
                                                              : model.scratch_.borrow()),
      workspace_(borrowed_ ? borrowed_.get() : at_hand_.data()),
      values_(workspace_ + model.workspace_floats(rows)) {}

void CpuModel::Block::compute(RowRange range) {
  const KernelFloatMode mode;
  range_ = range;
  for (const Step& step : model_.steps_) {
    // Most steps are dense, and std::visit would add a twentieth to a small model's call.
    step.packed != nullptr ? multiply(step) : compute(step);
  }
}

const float* CpuModel::Block::rows_at(const Place& place, std::size_t groups) const {
  if (!place.is_input) return values_ + place.index * capacity_;
  return floats_in(inputs_[place.index]) + range_.first * groups * place.width;
}

Matrix CpuModel::Block::operand(const Step& step, std::size_t index) const {
  const Place& place = step.operands[index];
  return {rows_at(place, step.groups), range_.count * step.groups, place.width};
}

void CpuModel::Block::multiply(const Step& step) const {
  if (threads_ > 1 && is_large(*step.packed, model_.kernels_)) return multiply_shared(step);
  model_.kernels_.dense(*step.packed, {0, step.packed->outputs}, operand(step, 0), result(step),
                        workspace_);
}

/// With one part for each thread, a thread tends to get the part that is in its cache.
void CpuModel::Block::multiply_shared(const Step& step) const {
  const std::size_t outputs = step.packed->outputs;
  const std::size_t width = round_up(divide_up(outputs, threads_), model_.kernels_.strip_width);
  std::atomic<std::size_t> next = 0;
  const auto take_parts = [&](float* workspace) {
    for (std::size_t first = next.fetch_add(width); first < outputs;
         first = next.fetch_add(width)) {
      model_.kernels_.dense(*step.packed, {first, std::min(first + width, outputs)},
                            operand(step, 0), result(step), workspace);
    }
  };
  model_.pool_->share(divide_up(outputs, width), [&, caller = std::this_thread::get_id()] {
    if (std::this_thread::get_id() == caller) return take_parts(workspace_);
    try {
      const KernelFloatMode mode;
      take_parts(model_.scratch_.borrow().get());
    } catch (const std::bad_alloc&) {
      // It had no workspace, and so took no part. The caller does them.
    }
  });
}

void CpuModel::Block::compute(const Step& step) const {
  const Kernels& kernels = model_.kernels_;
  const std::size_t rows = range_.count * step.groups;
  const auto x = [&](std::size_t index = 0) { return operand(step, index); };
  float* y = result(step);
  const Overloaded kernel{
      [&](const Dense&) { multiply(step); },
      [&](const Activate& op) { kernels.activate(op.activation, x().values, rows * x().width, y); },
      [&](const Affine& op) { kernels.affine(op.scale.data(), op.shift.data(), x(), y); },
      [&](const Arithmetic& op) { kernels.arithmetic(op.kind, x(0), x(1), y); },
      [&](const Softmax& op) { kernels.softmax(op.logarithm, x(), y); },
      [&](const ArgMax&) { kernels.argmax(x(), y); },
      [&](const Fill& op) { fill_rows(op, rows, y); },
      [&](const Concat&) {
        for (std::size_t i = 0; i < step.operands.size(); y += x(i++).width)
          copy_rows(x(i), y, step.result.width);
      },
      [&](const Select& op) { select_columns(op, step.run_length, x(), y); },
      [&](const Reduce& op) { kernels.reduce(op.kind, x(), y); },
      [&](const LayerNorm& op) { kernels.layer_norm(op, x(), y); },
      [&](const Lookup& op) { look_up(op, x(), y); },
      [&](const Product& op) { kernels.multiply_matrices(op.depth, x(0), x(1), y); },
      [](const Input&) {},
  };
  std::visit(kernel, *step.operation);
}

}  // namespace denserun

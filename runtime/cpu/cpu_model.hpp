#pragma once

#include <span>
#include <vector>

#include "cpu/aligned_floats.hpp"
#include "cpu/kernels.hpp"
#include "cpu/scratch_pool.hpp"
#include "model/batch.hpp"
#include "model/graph.hpp"
#include "model/scratch_plan.hpp"

namespace denserun {

/// A graph with its weights packed for one instruction set. It runs on the caller's thread, takes
/// no lock, and is safe from many threads. It refers to the graph.
class CpuModel {
 public:
  /// The values of a few rows, which stay in the cache from the first layer to the last.
  class Block {
   public:
    Block(const CpuModel& model, std::span<const InputView> inputs);

    /// Computes at most block_rows() rows, in place of those computed before.
    void compute(RowRange range);

    [[nodiscard]] const float* output(std::size_t index) const;

   private:
    [[nodiscard]] float* scratch_of(ValueId value) const;
    [[nodiscard]] Matrix matrix_of(ValueId value) const;
    void compute_node(ValueId value);

    const CpuModel& model_;
    std::span<const InputView> inputs_;
    ScratchPool::Loan scratch_;
    RowRange range_;
  };

  CpuModel(const Graph& graph, const Kernels& kernels);

  [[nodiscard]] const Graph& graph() const { return graph_; }
  [[nodiscard]] std::size_t block_rows() const { return block_rows_; }

  void run(const Batch& batch, RowRange range) const;

 private:
  const Graph& graph_;
  const Kernels& kernels_;
  ScratchPlan plan_;
  std::size_t block_rows_;
  std::vector<std::size_t> input_index_;  // By value, for Input nodes.
  std::vector<AlignedFloats> panels_;     // By value, for Dense nodes.
  mutable ScratchPool scratch_;
};

}  // namespace denserun

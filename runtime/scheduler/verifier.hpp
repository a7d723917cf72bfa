#pragma once

#include <span>

#include "backend/staging.hpp"
#include "cpu/cpu_model.hpp"
#include "model/device_graph.hpp"

namespace denserun {

/// Checks the GPU's answers for one chunk. A row that agrees closely with the CPU's stands. Any
/// other is given the CPU's answer, and the reference says whether rounding can explain it. So no
/// wrong row passes even where the reference can rule nothing out.
///
/// It computes its first block of rows when it is made, which can be while the GPU works.
class Verifier {
 public:
  /// For these rows of `inputs`. `picks` has their places in the chunk, unless they are all of it.
  /// Refers to all of its arguments.
  Verifier(const CpuModel& cpu, std::span<const InputView> inputs, RowRange rows,
           std::span<const std::size_t> picks = {});

  /// Whether the GPU is blameless. It may be asked once.
  bool accepts(const Staging& answers);

  /// How many rows that vouched for. A picked row that differed where rounding decides the answer
  /// says nothing about the others, so it does not count.
  [[nodiscard]] std::size_t checked_rows() const;

 private:
  void compute_block(std::size_t first);
  bool accepts_row(const Staging& answers, std::size_t row);
  bool rounding_explains(const Staging& answers, std::size_t row);
  [[nodiscard]] std::span<float> gpu_answer(const Staging& answers, std::size_t output,
                                            std::size_t row) const;
  [[nodiscard]] std::span<const float> cpu_answer(std::size_t output, std::size_t row) const;

  const CpuModel& cpu_;
  const DeviceGraph& graph_;
  const std::span<const std::size_t> picks_;
  const std::span<const InputView> inputs_;
  const RowRange rows_;  // Of inputs_. Rows are otherwise counted from its start.
  CpuModel::Block block_;
  std::size_t undecided_rows_ = 0;
};

}  // namespace denserun

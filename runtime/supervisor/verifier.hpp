#pragma once

#include <span>

#include "backend/staging.hpp"
#include "cpu/cpu_model.hpp"
#include "model/batch.hpp"

namespace denserun {

/// Checks the GPU's answers for one chunk. A row that agrees closely with the CPU's stands. Any
/// other is given the CPU's answer, and the reference says whether rounding can explain it. So no
/// wrong row passes even where the reference can rule nothing out.
class Verifier {
 public:
  /// `answers` holds the rows of `inputs` from `first_row` on. Refers to all of its arguments.
  Verifier(const CpuModel& cpu, std::span<const InputView> inputs, std::size_t first_row,
           const Staging& answers);

  /// Whether the GPU is blameless in these rows, counted from the start of the chunk.
  bool accepts(RowRange rows);

  /// How many of the rows so far differed where rounding decides the answer. They say nothing about
  /// the GPU.
  [[nodiscard]] std::size_t undecided_rows() const { return undecided_rows_; }

 private:
  bool accepts_row(std::size_t row, std::size_t row_in_block);
  bool rounding_explains(std::size_t row);
  [[nodiscard]] std::span<float> gpu_answer(std::size_t output, std::size_t row) const;
  [[nodiscard]] std::span<const float> cpu_answer(std::size_t output,
                                                  std::size_t row_in_block) const;

  const CpuModel& cpu_;
  const Graph& graph_;
  std::span<const InputView> inputs_;
  std::size_t first_row_;
  const Staging& answers_;
  CpuModel::Block block_;
  std::size_t undecided_rows_ = 0;
};

}  // namespace denserun

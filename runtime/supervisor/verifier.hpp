#pragma once

#include <span>

#include "backend/staging.hpp"
#include "cpu/cpu_model.hpp"
#include "model/batch.hpp"

namespace denserun {

/// Checks the GPU's answers for one chunk. The CPU path settles most rows. Where the two differ,
/// the fp64 reference decides, so that rounding is never held against the GPU.
class Verifier {
 public:
  /// `answers` holds the rows of `inputs` from `first_row` on. Refers to all of its arguments.
  Verifier(const CpuModel& cpu, std::span<const InputView> inputs, std::size_t first_row,
           const Staging& answers);

  /// Whether these rows, counted from the start of the chunk, are right.
  bool accepts(RowRange rows);

 private:
  [[nodiscard]] bool accepts_row(std::size_t row, std::size_t row_in_block) const;

  const CpuModel& cpu_;
  std::span<const InputView> inputs_;
  std::size_t first_row_;
  const Staging& answers_;
  CpuModel::Block block_;
};

}  // namespace denserun

#pragma once

#include <cstddef>
#include <span>

#include "denserun/view.hpp"
#include "model/graph.hpp"

namespace denserun {

/// The rows [first, first + count) of a batch.
struct RowRange {
  std::size_t first = 0;
  std::size_t count = 0;

  [[nodiscard]] std::size_t end() const { return first + count; }
};

/// Throws Error (kInvalidArgument) unless `graph` has that many inputs and outputs.
void check_view_counts(const Graph& graph, std::size_t inputs, std::size_t outputs);

/// Throws Error (kInvalidArgument) unless `inputs` are the same whole rows of each of the graph's.
std::size_t count_rows(const Graph& graph, std::span<const InputView> inputs);

/// A caller's memory for one call, known to fit a graph.
class Batch {
 public:
  /// Throws Error (kInvalidArgument) unless the views fit `graph` and no output overlaps another
  /// view. Refers to all three arguments.
  Batch(const Graph& graph, std::span<const InputView> inputs, std::span<const OutputView> outputs);

  [[nodiscard]] std::size_t rows() const { return rows_; }
  [[nodiscard]] std::span<const InputView> inputs() const { return inputs_; }

  [[nodiscard]] std::span<const float> input(std::size_t index, RowRange range) const;

  /// Writes rows of an output, converting them to its element type.
  void store(std::size_t index, RowRange range, const float* values) const;

 private:
  const Graph& graph_;
  std::span<const InputView> inputs_;
  std::span<const OutputView> outputs_;
  std::size_t rows_ = 0;
};

}  // namespace denserun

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

/// Calls `visit` with a pointer of the view's own type.
void visit_values(const InputView& view, auto visit) {
  switch (view.type()) {
    case ElementType::kFloat32:
      return visit(view.data());
    case ElementType::kInt64:
      return visit(static_cast<const std::int64_t*>(view.untyped_data()));
    case ElementType::kFloat64:
      return visit(static_cast<const double*>(view.untyped_data()));
  }
}

/// -1 for what int64 cannot hold: a failing GPU can put anything where an index belongs.
std::int64_t to_index(float value);

/// Throws Error (kInvalidArgument) unless `graph` has that many inputs and outputs.
void check_view_counts(const Graph& graph, std::size_t inputs, std::size_t outputs);

/// Throws Error (kInvalidArgument) unless `inputs` are the same whole rows of each of the graph's,
/// or one row of those that broadcast.
std::size_t count_rows(const Graph& graph, std::span<const InputView> inputs);

/// A caller's memory for one call, known to fit a graph.
class Batch {
 public:
  /// Throws Error (kInvalidArgument) unless the views fit `graph` and no output overlaps another
  /// view. Refers to all three arguments.
  Batch(const Graph& graph, std::span<const InputView> inputs, std::span<const OutputView> outputs);

  [[nodiscard]] std::size_t rows() const { return rows_; }
  [[nodiscard]] std::span<const InputView> inputs() const { return inputs_; }

  [[nodiscard]] std::span<const OutputView> outputs() const { return outputs_; }
  /// REQUIRES: the view has floats for every row, as a core's views do.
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

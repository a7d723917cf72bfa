#pragma once

// The slow, plain meaning of a graph, in fp64. Beside each value it carries how far fp32
// arithmetic in any order may stray from it, which is what tells rounding from a wrong answer.

#include <span>
#include <vector>

#include "denserun/view.hpp"
#include "model/estimate.hpp"
#include "model/graph.hpp"

namespace denserun {

/// The reference values of one row. It refers to the graph.
class ReferenceRow {
 public:
  ReferenceRow(const Graph& graph, std::span<const InputView> inputs, std::size_t row);

  [[nodiscard]] const std::vector<Estimate>& output(std::size_t index) const;

  /// Whether `values` is a right row for that output. An argmax is judged by its scores, so it may
  /// name any column that rounding could make the largest.
  [[nodiscard]] bool admits(std::size_t index, std::span<const float> values) const;

 private:
  const Graph& graph_;
  std::vector<std::vector<Estimate>> values_;
};

}  // namespace denserun

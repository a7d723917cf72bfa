#pragma once

#include <span>

#include "model/device_graph.hpp"

namespace denserun {

/// One chunk's rows in memory that the backend co-owns: each input in turn, then each output, all
/// as floats. The GPU side sees only this, so a job that is given up on cannot touch a caller's
/// memory later.
class Staging {
 public:
  /// Throws std::length_error if the rows do not fit in `memory`.
  Staging(std::span<float> memory, const DeviceGraph& graph, std::size_t rows);

  [[nodiscard]] static std::size_t bytes_per_row(const DeviceGraph& graph);

  /// Some of its rows, in the same memory.
  [[nodiscard]] Staging part(RowRange rows) const;

  [[nodiscard]] std::size_t rows() const { return rows_.count; }
  [[nodiscard]] std::span<float> input(std::size_t index) const;
  [[nodiscard]] std::span<float> output(std::size_t index) const;

 private:
  [[nodiscard]] std::span<float> find(const std::vector<Port>& ports, std::size_t index,
                                      std::size_t column) const;

  std::span<float> memory_;
  const DeviceGraph& graph_;
  std::size_t all_rows_;
  RowRange rows_;
};

}  // namespace denserun

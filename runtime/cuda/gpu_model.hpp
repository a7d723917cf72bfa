#pragma once

#include <unordered_map>
#include <vector>

#include "backend/backend.hpp"
#include "cuda/host_memory.hpp"

namespace denserun::cuda {

/// A graph, with its constants laid out for one allocation on the GPU.
class GpuModel {
 public:
  explicit GpuModel(DeviceGraph graph);

  [[nodiscard]] std::size_t constant_floats() const { return constant_floats_; }
  [[nodiscard]] std::size_t scratch_floats(std::size_t rows) const;

  /// Queues the copy of the constants to `memory`, which the model keeps.
  void upload(const Device& device, DeviceArray memory);

  /// Queues a job from `rows` to `rows`. If they are pageable, it also waits for the products.
  void queue(Device& device, const JobSpec& job, const HostRows& rows, float* scratch) const;

  /// The inputs come first among the staged values.
  [[nodiscard]] std::size_t staging_floats(std::size_t rows) const;
  [[nodiscard]] std::size_t input_floats(std::size_t rows) const {
    return rows * total_width(graph_.inputs());
  }

 private:
  class Pass;

  /// Where a node's arrays start among the constants.
  struct Offsets {
    std::size_t factors = 0;  // Weights or scale, or the only array.
    std::size_t terms = 0;    // Bias or shift.
    std::size_t padded_weights = 0;
  };

  struct Array {
    std::span<const float> values;
    std::size_t offset;
  };

  [[nodiscard]] std::size_t rows_for_side_stream(std::size_t rows) const;
  std::size_t place(std::span<const float> values);
  std::size_t place_derived(std::vector<float> values);
  Offsets place_constants(const DeviceNode& node);

  DeviceGraph graph_;
  std::size_t scratch_width_;
  std::vector<std::size_t> scratch_columns_;  // By value.
  std::vector<std::vector<float>> derived_arrays_;
  std::vector<Array> arrays_;
  std::unordered_map<const float*, std::size_t> places_;  // Nodes may share an array.
  std::vector<Offsets> offsets_;                          // By value.
  std::size_t constant_floats_ = 0;
  DeviceArray constants_;
};

}  // namespace denserun::cuda

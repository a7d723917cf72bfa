#pragma once

// Ids and times do not fit in fp32, and the processors compute in nothing else. So a graph is cut
// in two. The host's program reads the inputs, works out what is wide, and keeps the large tables.
// The device graph takes floats from it, and is all that the CPU's kernels and a GPU see.
//
// A row may have no answer, as when an id is outside its table. The host checks what it can see.
// Values that only a processor has come back in one more output, and the host checks them there.

#include <vector>

#include "model/device_graph.hpp"
#include "model/host_program.hpp"

namespace denserun {

/// How a graph is run. It refers to the graph.
struct Plan {
  /// Throws Error (kUnsupportedModel) if the device graph would be beyond a limit.
  explicit Plan(const Graph& graph);

  struct DeviceCheck {
    std::size_t output;  ///< Of the device graph.
    RowCheck check;
  };

  /// The error for a row that has no answer, if the device graph's outputs for some rows show one.
  /// `outputs(index)` gives a view of those rows.
  [[nodiscard]] std::optional<Error> find_refusal(auto outputs, std::size_t first_row) const {
    std::optional<Error> first;
    for (const auto& [output, check] : device_checks) {
      std::optional<Error> found = check.find_refusal(outputs(output), first_row);
      if (found && (!first || found->row() < first->row())) first = std::move(found);
    }
    return first;
  }

  /// Whether the host does all the work.
  [[nodiscard]] bool is_host_only() const { return device.outputs().empty(); }

  HostProgram host;
  DeviceGraph device;
  std::vector<HostProgram::Array> device_inputs;
  /// For each of the graph's outputs, the host's array. The others are the device graph's, in
  /// order.
  std::vector<std::optional<HostProgram::Array>> host_outputs;
  std::vector<DeviceCheck> device_checks;
  /// Whether the device graph is the whole model, so that a caller's floats can be its own.
  bool is_direct = false;
};

}  // namespace denserun

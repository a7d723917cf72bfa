#pragma once

// The slow, plain meaning of each operation, for one row under several roundings at once.

#include <functional>
#include <span>
#include <vector>

#include "denserun/view.hpp"
#include "model/device_graph.hpp"
#include "model/rounding.hpp"

namespace denserun {

/// One row of a value, as each of the roundings makes it.
using Versions = std::vector<std::vector<float>>;

/// Evaluates one row of `inputs`, and shows `visit` each value of the graph in turn. The first of
/// `roundings` must be the ideal one.
void evaluate_row(const DeviceGraph& graph, std::span<const InputView> inputs, std::size_t row,
                  std::span<Rounding> roundings,
                  const std::function<void(ValueId, const Versions&)>& visit);

/// The column of the first largest value. NaN counts as the largest.
std::size_t first_largest(std::span<const float> x);

}  // namespace denserun

#pragma once

#include <span>
#include <vector>

#include "model/graph.hpp"

namespace denserun {

/// Every slice, transpose and window is a Select, and exporters write many that undo each other.
/// This joins those that follow one another, takes columns from before a Concat, and bypasses what
/// then moves nothing. No value changes. `readers` says how many nodes and outputs need each.
void simplify_selections(std::vector<Node>& nodes, std::span<Port> outputs,
                         std::vector<std::size_t> readers);

}  // namespace denserun

#pragma once

#include <string>
#include <vector>

#include "model/graph.hpp"

namespace denserun {

/// A graph with the same answers, but for rounding, in fewer nodes: spelled-out formulas become
/// single operations, scales, shifts and activations go into the dense layers beside them, and
/// what no output needs is dropped. No rounding changes where a discrete answer could show it.
Graph fuse(const Graph& graph);

/// The same graph with only the named outputs, in that order, and only what they need.
Graph keep_outputs(const Graph& graph, const std::vector<std::string>& names);

/// The position of each of `chosen` among `names`. Throws Error (kInvalidArgument) if one is not
/// there, or is chosen twice.
std::vector<std::size_t> find_outputs(const std::vector<std::string_view>& names,
                                      const std::vector<std::string>& chosen);

}  // namespace denserun

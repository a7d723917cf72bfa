#pragma once

#include "model/graph.hpp"

namespace denserun {

/// The same function in fewer nodes: those that no output needs are dropped, and a dense layer
/// absorbs the scale, shift and activation that follow it.
Graph fuse(const Graph& graph);

}  // namespace denserun

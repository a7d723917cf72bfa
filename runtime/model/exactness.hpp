#pragma once

#include <span>
#include <vector>

#include "model/graph.hpp"

namespace denserun {

/// Whether each value must stay the same to the last bit, because a discrete answer hangs on it.
///
/// That is all that a comparison, a rounding, an index or an integer output depends on: whole
/// numbers go through even a dense layer exactly. An argmax depends on its scores, but what comes
/// before the dense layer that makes them is lost in that layer's own rounding.
std::vector<bool> find_exact_values(std::span<const Node> nodes, std::span<const Port> outputs);

}  // namespace denserun

#pragma once

#include <string>
#include <string_view>

#include "model/graph.hpp"

namespace denserun {

/// One line for each input, layer and output.
std::string describe(const Graph& graph);

}  // namespace denserun

#pragma once

#include <string>
#include <string_view>

#include "model/graph.hpp"

namespace denserun {

std::string_view name_of(ElementType type);

/// One line for each input, layer and output.
std::string describe(const Graph& graph);

}  // namespace denserun

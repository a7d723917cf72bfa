#pragma once

#include <vector>

#include "model/graph.hpp"

namespace denserun {

/// Exporters spell out SiLU, GELU, Mish and layer norms in simpler operations. This replaces the
/// last node of each such formula with the single operation, and leaves the others unread.
void recognise_formulas(std::vector<Node>& nodes);

}  // namespace denserun

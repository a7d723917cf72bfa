#pragma once

#include <vector>

#include "model/graph.hpp"

namespace denserun {

/// Exporters spell out SiLU, GELU, Mish and layer norms in simpler operations. This replaces the
/// last node of each such formula with the single operation, and leaves the others unread. It
/// rounds otherwise, so a formula whose value must be exact stays as it is.
void recognise_formulas(std::vector<Node>& nodes, const std::vector<bool>& is_exact);

}  // namespace denserun

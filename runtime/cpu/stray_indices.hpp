#pragma once

#include <span>

#include "model/intake.hpp"

namespace denserun {

/// See Model::find_stray_indices. Only as much of the graph is run as makes the indices.
StrayIndices find_stray_indices(const Intake& intake, std::span<const InputView> inputs);

}  // namespace denserun

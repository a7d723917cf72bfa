#pragma once

#include <span>

#include "served_model.hpp"

namespace denserun::triton {

/// Runs the requests as one call, sends each its answer or its own failure, and releases them.
void execute(Instance* instance, const Placement& placement, std::span<Request* const> requests);

}  // namespace denserun::triton

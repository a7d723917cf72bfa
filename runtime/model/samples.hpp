#pragma once

#include "denserun/model.hpp"
#include "model/graph.hpp"

namespace denserun {

/// A few pseudo-random rows, the same every time, with the reference's answers.
Samples make_samples(const Graph& graph);

}  // namespace denserun

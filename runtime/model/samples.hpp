#pragma once

// The known answers with which a GPU is tested before it is given a model's rows.

#include "denserun/model.hpp"
#include "model/graph.hpp"

namespace denserun {

/// A few pseudo-random rows, the same every time, with the reference's answers. They are drawn from
/// the first of several ranges in which the answers say something, as a logarithm's do only above
/// zero.
Samples make_samples(const Graph& graph);

/// Samples from a model.bin before format 3, whose tolerances were worst-case bounds, made as
/// strict as new ones.
Samples tighten(const Graph& graph, Samples stored);

/// Whether a processor that gets a core's products wrong would fail on these samples. It would
/// not if every answer is NaN, say, or is decided by rounding.
bool can_fail(const Graph& graph, const Samples& samples);

}  // namespace denserun

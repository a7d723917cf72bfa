#pragma once

// Folds one node's constants into a neighbour's. Each function returns whether it did, and changes
// nothing if the fold would cost accuracy or take a weight out of fp32's normal range. With
// `exactly`, it may change no rounding but that of the order in which a dense layer adds its bias.

#include "model/graph.hpp"

namespace denserun {

/// Makes `producer` do the work of `next`, which reads it, too.
bool fold_backwards(Node& producer, const Node& next, bool exactly);

/// Makes `next` read the operand of `producer` and do the work of both.
bool fold_forwards(const Node& producer, Node& next, bool exactly);

}  // namespace denserun

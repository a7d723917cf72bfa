#pragma once

#include <span>

#include "model/graph.hpp"

namespace denserun {

/// A number as a value of this type holds it. An integer stays a double where it is none, so that
/// a NaN in a view of floats spoils only its own row.
WideNumber held_as(ElementType type, WideNumber number);

/// Computes some rows of a node that is on the host, from the same rows of its operands.
void evaluate_wide(const Node& node, std::span<const std::span<const WideNumber>> operands,
                   std::span<WideNumber> y);

}  // namespace denserun

#pragma once

// Weights in 16 bits. A graph always holds floats, and what their values fit in decides how they
// are stored and packed.

#include <cstdint>
#include <span>

#include "model/graph.hpp"

namespace denserun {

// REQUIRES: `type` has 16 bits.
std::uint16_t to_half(float value, WeightType type);
float from_half(std::uint16_t bits, WeightType type);

/// The type that holds every one of `weights` exactly, and is the quickest to read.
WeightType narrowest_type(std::span<const float> weights);

/// Rounds the dense layers' weights to a 16-bit type. Throws Error (kInvalidArgument) if one is too
/// large for it.
Graph round_weights(const Graph& graph, WeightType type);

}  // namespace denserun

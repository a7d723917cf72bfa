#pragma once

// What one core of this machine can do at best, as contenders that do nothing else.

#include "contender.hpp"

namespace denserun::bench {

/// Does this many fused multiply-adds on the widest vectors, all in registers.
Contender multiply_adds(std::size_t count);

/// Reads every value once, from wherever in the caches or memory they then are.
Contender read_through(const Floats& values);

}  // namespace denserun::bench

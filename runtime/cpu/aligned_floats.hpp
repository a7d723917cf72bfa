#pragma once

#include <cstddef>
#include <memory>

namespace denserun {

struct FreeAlignedFloats {
  std::size_t count = 0;
  void operator()(float* values) const;
};

/// Floats that start on a cache line.
using AlignedFloats = std::unique_ptr<float, FreeAlignedFloats>;

/// Filling them with zeros also maps their pages, so that no later call waits for that. Large
/// arrays ask for huge pages, which spare the TLB and spread evenly over the level 2 cache.
AlignedFloats make_aligned_floats(std::size_t count);

}  // namespace denserun

#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <new>

namespace denserun {

struct FreeAlignedFloats {
  static constexpr std::align_val_t kCacheLine{64};
  void operator()(float* values) const { ::operator delete(values, kCacheLine); }
};

/// Floats that start on a cache line.
using AlignedFloats = std::unique_ptr<float, FreeAlignedFloats>;

/// Filling them with zeros also maps their pages, so that no later call waits for that.
inline AlignedFloats make_aligned_floats(std::size_t count) {
  AlignedFloats values(
      static_cast<float*>(::operator new(count * sizeof(float), FreeAlignedFloats::kCacheLine)));
  std::fill_n(values.get(), count, 0.0F);
  return values;
}

}  // namespace denserun

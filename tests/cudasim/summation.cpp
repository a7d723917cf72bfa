#include "summation.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace cudasim {
namespace {

constexpr std::array<std::size_t, 4> kSplits{1, 1, 2, 7};
constexpr std::array<std::size_t, 4> kLanes{1, 1, 4, 32};

/// The product of two floats is exact in a double. std::fma would be a slow call on some machines.
float add_product(float sum, float a, float b, bool fused) {
  const double product = double{a} * b;
  return fused ? static_cast<float>(sum + product) : sum + static_cast<float>(product);
}

}  // namespace

Summation Summation::pick(std::uint64_t random) {
  return {kSplits[random % 4], kLanes[random / 4 % 4], random / 16 % 2 == 1, random / 32 % 2 == 1};
}

float Summation::dot(std::span<const float> a, std::span<const float> b) const {
  float total = 0;
  for (std::size_t split = 0; split < splits; ++split) {
    std::array<float, kLanes.back()> sums{};
    for (std::size_t step = a.size() * split / splits; step < a.size() * (split + 1) / splits;
         ++step) {
      const std::size_t i = backwards ? a.size() - 1 - step : step;
      float& sum = sums[step & (lanes - 1)];
      sum = add_product(sum, a[i], b[i], fused);
    }
    for (std::size_t half = lanes / 2; half > 0; half /= 2) {
      for (std::size_t lane = 0; lane < half; ++lane) sums[lane] += sums[lane + half];
    }
    total += sums[0];
  }
  return total;
}

float to_tf32(float x) {
  constexpr std::uint32_t kDropped = (1U << 13) - 1;
  if (!std::isfinite(x)) return x;
  return std::bit_cast<float>((std::bit_cast<std::uint32_t>(x) + kDropped / 2 + 1) & ~kDropped);
}

}  // namespace cudasim

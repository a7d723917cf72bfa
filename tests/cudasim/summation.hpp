#pragma once

// The ways in which real libraries round a sum of products.

#include <cstddef>
#include <cstdint>
#include <span>

namespace cudasim {

struct Summation {
  std::size_t splits = 1;  ///< Runs of terms that are summed apart, as in a split-K kernel.
  std::size_t lanes = 1;   ///< Within a run, every nth term goes to one sum; a tree joins those.
  bool backwards = false;
  bool fused = true;

  /// One of all the combinations.
  static Summation pick(std::uint64_t random);

  [[nodiscard]] float dot(std::span<const float> a, std::span<const float> b) const;
};

/// x with the ten bits of fraction that TF32 keeps.
float to_tf32(float x);

}  // namespace cudasim

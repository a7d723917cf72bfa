#pragma once

// The two 16-bit formats in which files store floats. Both widen exactly.

#include <bit>
#include <cstdint>

namespace denserun {

inline float from_bfloat16(std::uint16_t bits) {
  return std::bit_cast<float>(std::uint32_t{bits} << 16);
}

/// IEEE 754 binary16.
inline float from_float16(std::uint16_t bits) {
  const std::uint32_t exponent = (bits >> 10) & 0x1FU;
  const std::uint32_t fraction = bits & 0x3FFU;
  const std::uint32_t wide_exponent = exponent == 0x1F ? 0xFF : exponent + (127 - 15);
  const float size = exponent == 0 ? static_cast<float>(fraction) * 0x1p-24F
                                   : std::bit_cast<float>(wide_exponent << 23 | fraction << 13);
  return (bits & 0x8000U) == 0 ? size : -size;
}

}  // namespace denserun

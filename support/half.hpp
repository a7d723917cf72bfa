#pragma once

// The two 16-bit formats in which files store floats. Both widen exactly. Narrowing rounds to the
// nearest value, with ties to even, and gives infinity beyond the largest.

#include <bit>
#include <cmath>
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

/// `bits` without its `dropped` lowest bits, rounded.
inline std::uint16_t round_off(std::uint32_t bits, std::uint32_t dropped) {
  const std::uint32_t nearly_half = (1U << (dropped - 1)) - 1;
  return static_cast<std::uint16_t>((bits + nearly_half + (bits >> dropped & 1)) >> dropped);
}

inline std::uint16_t to_bfloat16(float value) {
  return std::isnan(value) ? 0x7FC0 : round_off(std::bit_cast<std::uint32_t>(value), 16);
}

inline std::uint16_t to_float16(float value) {
  if (std::isnan(value)) return 0x7E00;
  const auto size = std::bit_cast<std::uint32_t>(std::abs(value));
  const int exponent = static_cast<int>(size >> 23) - 127;
  const std::uint16_t sign = std::signbit(value) ? 0x8000 : 0;
  if (exponent > 15) return sign | 0x7C00;
  if (exponent >= -14) return sign | round_off(size - ((127U - 15) << 23), 13);
  return exponent < -25 ? sign : sign | round_off((size & 0x7FFFFF) | 0x800000, -1 - exponent);
}

}  // namespace denserun

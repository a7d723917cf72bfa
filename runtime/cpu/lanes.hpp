#pragma once

// The vector type of the instruction set being compiled, for kernels.cpp alone.
//
// The linker keeps one copy of each inline function, and that copy might use instructions which the
// running processor lacks. So each build renames Eigen's namespace, everything here and in the
// headers beside it has internal linkage, and a test checks the object files for shared symbols.

#include <Eigen/Core>

namespace denserun {
namespace {

// A tile's accumulators, one row of weights and one broadcast input must fit in the registers.
#if defined(__AVX512F__)
constexpr int kLanes = 16;
constexpr int kTileVectors = 4;
#elif defined(__AVX2__)
constexpr int kLanes = 8;
constexpr int kTileVectors = 2;
#elif defined(__aarch64__)
constexpr int kLanes = 4;
constexpr int kTileVectors = 4;
#else
constexpr int kLanes = 4;
constexpr int kTileVectors = 2;
#endif
constexpr int kTileRows = 6;

/// Enough independent sums to keep two FMA units busy at a latency of four cycles.
constexpr int kIndependentSums = 8;

using Lanes = Eigen::Array<float, kLanes, 1>;

inline Lanes load(const float* from) { return Eigen::Map<const Lanes>(from); }
inline void store(const Lanes& values, float* to) { Lanes::Map(to) = values; }

/// Shifts the bits of each float, for which Eigen has no operation.
inline Lanes shift_bits_left(const Lanes& values, int count) {
  using Bits = unsigned __attribute__((vector_size(sizeof(Lanes))));
  Bits bits;
  __builtin_memcpy(&bits, values.data(), sizeof bits);
  bits <<= count;
  Lanes shifted;
  __builtin_memcpy(shifted.data(), &bits, sizeof bits);
  return shifted;
}

/// std::min would be shared among the instruction sets.
inline std::size_t lesser(std::size_t a, std::size_t b) { return a < b ? a : b; }

/// Copies a few floats faster than a call of memcpy would.
inline void copy_few(const float* from, std::size_t count, float* to) {
  for (; count >= 4; count -= 4, from += 4, to += 4) __builtin_memcpy(to, from, 4 * sizeof(float));
  if (count >= 2) __builtin_memcpy(to, from, 2 * sizeof(float));
  if (count % 2 == 1) to[count - 1] = from[count - 1];
}

inline auto view(const float* values, std::size_t count) {
  return Eigen::ArrayXf::Map(values, static_cast<Eigen::Index>(count));
}
inline auto view(float* values, std::size_t count) {
  return Eigen::ArrayXf::Map(values, static_cast<Eigen::Index>(count));
}

}  // namespace
}  // namespace denserun

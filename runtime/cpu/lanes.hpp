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

using Lanes = Eigen::Array<float, kLanes, 1>;

inline Lanes load(const float* from) { return Eigen::Map<const Lanes>(from); }
inline void store(const Lanes& values, float* to) { Lanes::Map(to) = values; }

inline auto view(const float* values, std::size_t count) {
  return Eigen::ArrayXf::Map(values, static_cast<Eigen::Index>(count));
}
inline auto view(float* values, std::size_t count) {
  return Eigen::ArrayXf::Map(values, static_cast<Eigen::Index>(count));
}

}  // namespace
}  // namespace denserun

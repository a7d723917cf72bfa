#pragma once

// The product of two small matrices within each row, for kernels.cpp alone. Both change from row to
// row, so nothing is packed: vectors run along the columns of the second as it lies.

#include "cpu/kernels.hpp"
#include "cpu/tile.hpp"

namespace denserun {
namespace {

/// y = a * b, where a has `depth` columns, and b and y have `columns`.
struct SmallProduct {
  const float* a;
  const float* b;
  float* y;
  std::size_t depth;
  std::size_t columns;
};

template <int kRows, int kWidth>
[[gnu::flatten]] void multiply_strip(const SmallProduct& product, std::size_t first_row) {
  using Part = Eigen::Array<float, kWidth, 1>;
  const std::size_t depth = product.depth;
  const std::size_t columns = product.columns;
  const float* a = product.a + first_row * depth;
  for (std::size_t next = 0; next < columns; next += kWidth) {
    // The last vector may go over some columns again.
    const std::size_t column = lesser(next, columns - kWidth);
    Part sums[kRows];  // NOLINT(modernize-avoid-c-arrays): as in tile.hpp.
    unrolled<kRows>([&](auto row) { sums[row].setZero(); });
    for (std::size_t i = 0; i < depth; ++i) {
      const Part terms = Part::Map(product.b + i * columns + column);
      unrolled<kRows>([&](auto row) { sums[row] += terms * a[row * depth + i]; });
    }
    unrolled<kRows>(
        [&](auto row) { Part::Map(product.y + (first_row + row) * columns + column) = sums[row]; });
  }
}

/// Picks the widest vector that the columns fill.
template <int kWidth>
void multiply_each_pair(std::size_t depth, Matrix a, Matrix b, float* y) {
  const std::size_t columns = b.width / depth;
  if constexpr (kWidth > 1) {
    if (columns < kWidth) return multiply_each_pair<(kWidth > 4 ? kWidth / 2 : 1)>(depth, a, b, y);
  }
  const std::size_t height = a.width / depth;
  for (std::size_t pair = 0; pair < a.rows; ++pair) {
    const SmallProduct product{a.values + pair * a.width, b.values + pair * b.width,
                               y + pair * height * columns, depth, columns};
    std::size_t row = 0;
    for (; row + kTileRows <= height; row += kTileRows)
      multiply_strip<kTileRows, kWidth>(product, row);
    for (; row + 3 <= height; row += 3) multiply_strip<3, kWidth>(product, row);
    for (; row < height; ++row) multiply_strip<1, kWidth>(product, row);
  }
}

inline void multiply_matrices(std::size_t depth, Matrix a, Matrix b, float* y) {
  multiply_each_pair<kLanes>(depth, a, b, y);
}

}  // namespace
}  // namespace denserun

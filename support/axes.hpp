#pragma once

// The sizes of an array's axes.

#include <functional>
#include <numeric>
#include <span>
#include <string>
#include <vector>

#include "support/text.hpp"

namespace denserun::axes {

using Sizes = std::span<const std::size_t>;

inline std::size_t product(Sizes shape) {
  return std::accumulate(shape.begin(), shape.end(), std::size_t{1}, std::multiplies());
}

/// As NumPy prints it: "(33, 8)", "(33,)".
inline std::string describe(Sizes shape) {
  return cat('(', join(shape, ", "), shape.size() == 1 ? ",)" : ")");
}

/// Any number of rows, on that axis: "(2, rows, 8)".
inline std::string describe_rows(Sizes row_shape, std::size_t row_axis) {
  std::vector<std::string> sizes;
  for (const std::size_t size : row_shape) sizes.push_back(cat(size));
  sizes.insert(sizes.begin() + static_cast<std::ptrdiff_t>(row_axis), "rows");
  return cat('(', join(sizes, ", "), ')');
}

}  // namespace denserun::axes

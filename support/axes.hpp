#pragma once

// How an array of any shape is read as rows.

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>
#include <optional>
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

/// The axes of `shape` that count rows. The others must be `row_shape`, or that as one flat axis,
/// or that without its axes of size one.
inline std::optional<Sizes> find_leading(Sizes shape, Sizes row_shape) {
  // Single values often come as a column, and their rows should not gain an axis from that.
  if (row_shape.empty()) return shape.size() == 2 && shape[1] == 1 ? shape.first(1) : shape;

  const auto before = [&](Sizes row) -> std::optional<Sizes> {
    if (shape.size() < row.size() || !std::ranges::equal(shape.last(row.size()), row)) return {};
    return shape.first(shape.size() - row.size());
  };
  if (const auto leading = before(row_shape)) return leading;
  if (const auto leading = before(std::array{product(row_shape)})) return leading;
  std::vector squeezed(row_shape.begin(), row_shape.end());
  std::erase(squeezed, 1);
  // For rows of one value, only a plain list is taken to lack the row's axis.
  return squeezed.empty() && shape.size() > 1 ? std::nullopt : before(squeezed);
}

/// Whether pairing the rows of two arrays in order would be a mistake, though they are equally
/// many. A plain list of rows pairs with any layout.
inline bool conflict(Sizes leading, Sizes other) {
  return leading.size() > 1 && other.size() > 1 && !std::ranges::equal(leading, other);
}

}  // namespace denserun::axes

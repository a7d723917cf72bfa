#pragma once

// Shapes in which the number of rows is a symbol.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace denserun::onnx {

/// A whole number known at import: `factor` times the sizes of the input axes in `row_axes`, which
/// has a bit for each axis that counts rows. With inputs of (batch, time, 8), a tensor of
/// (batch * time * 2, 4) has a first size of {2, 0b11}.
struct Size {
  std::int64_t factor = 1;
  std::uint32_t row_axes = 0;
  /// For an axis of a tensor, the part of `factor` that changes more slowly than the rows do. It is
  /// 12 once (12, rows, 8) has become (12 x rows, 8), and 1 if that was (rows, 12, 8).
  std::uint32_t outer = 1;

  [[nodiscard]] bool counts_rows() const { return row_axes != 0; }
  /// Throws Error if it depends on the number of rows.
  [[nodiscard]] std::int64_t fixed() const;

  bool operator==(const Size&) const = default;
};

// These throw Error on overflow, and where no Size can express the result.
Size operator+(Size a, Size b);
Size operator*(Size a, Size b);

/// Nothing if there is a remainder.
std::optional<Size> divide_exactly(Size dividend, Size divisor);

using Shape = std::vector<Size>;

inline Size size_of(std::size_t count) { return {static_cast<std::int64_t>(count)}; }
Size product(std::span<const Size> sizes);

/// How many values there are for each row, or in all where no size counts rows.
std::size_t count_values(std::span<const Size> sizes);

/// Throws Error if two sizes count the same rows. Short of that, the rows may be on any axis, as in
/// a stack of (3, rows, 8), of which the graph holds 3 x 8 values for each row.
void require_rows_once(const Shape& shape);

/// `to` with its rows where the values of `from` have them. Throws Error if no size has room there.
Shape with_rows_kept(const Shape& from, Shape to);

/// The product of the other sizes that come before the rows of one axis. Zero if it has none.
std::int64_t values_before_rows(const Shape& shape, std::uint32_t row_axis);

/// Throws Error unless the values of each row lie together, and the rows in the inputs' order.
void require_rows_in_order(const Shape& shape);

/// The position of an ONNX axis, which may count from the end.
std::size_t position_of(std::int64_t axis, std::size_t rank);

/// As in "(rows, 28, 28)".
std::string describe(const Shape& shape);

}  // namespace denserun::onnx

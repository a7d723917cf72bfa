#include "import/shape.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "model/limits.hpp"
#include "model/refusal.hpp"

namespace denserun::onnx {
namespace {

[[noreturn]] void depends_on_rows() { unsupported("a value depends on the number of rows"); }

Size normal_form(std::int64_t factor, std::uint32_t row_axes) {
  return {factor, factor == 0 ? 0 : row_axes};
}

[[noreturn]] void would_mix_rows(const Shape& shape) {
  unsupported("the shape ", describe(shape), " would mix the rows of a batch");
}

/// Each row axis in turn, and the product of the other sizes before it.
std::vector<Size> places_of_rows(const Shape& shape) {
  std::vector<Size> places;
  Size before{1};
  for (const Size size : shape) {
    for (std::uint32_t left = size.row_axes; left != 0; left &= left - 1)
      places.push_back({before.factor * size.outer, left & (0 - left)});
    before = before * Size{size.factor};
  }
  return places;
}

}  // namespace

std::int64_t Size::fixed() const {
  if (counts_rows()) depends_on_rows();
  return factor;
}

Size operator+(Size a, Size b) {
  if (a.factor != 0 && b.factor != 0 && a.row_axes != b.row_axes) depends_on_rows();
  std::int64_t sum = 0;
  if (__builtin_add_overflow(a.factor, b.factor, &sum)) malformed("a sum of integers overflows");
  return normal_form(sum, a.row_axes | b.row_axes);
}

Size operator*(Size a, Size b) {
  if ((a.row_axes & b.row_axes) != 0) unsupported("it would pair every row with every other");
  std::int64_t result = 0;
  if (__builtin_mul_overflow(a.factor, b.factor, &result))
    malformed("a product of sizes overflows");
  return normal_form(result, a.row_axes | b.row_axes);
}

std::optional<Size> divide_exactly(Size dividend, Size divisor) {
  if (divisor.factor <= 0 || dividend.factor % divisor.factor != 0) return std::nullopt;
  if ((divisor.row_axes & ~dividend.row_axes) != 0) return std::nullopt;
  return Size{dividend.factor / divisor.factor, dividend.row_axes & ~divisor.row_axes};
}

Size product(std::span<const Size> sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), Size{1}, std::multiplies());
}

std::size_t count_values(std::span<const Size> sizes) {
  if (sizes.size() > kMaxRank) unsupported("a tensor has more than ", kMaxRank, " axes");
  // A zero must not hide an axis so long that a loop over it would never end.
  std::size_t count = 1;
  bool empty = false;
  for (const Size size : sizes) {
    if (size.factor < 0) malformed("a dimension is negative");
    if (static_cast<std::size_t>(size.factor) > kMaxTableValues / count) {
      unsupported("a tensor has more than ", kMaxTableValues, " values");
    }
    empty = empty || size.factor == 0;
    count *= size.factor == 0 ? 1 : static_cast<std::size_t>(size.factor);
  }
  return empty ? 0 : count;
}

void require_rows_once(const Shape& shape) {
  std::uint32_t seen = 0;
  for (const Size size : shape) {
    if ((seen & size.row_axes) != 0) would_mix_rows(shape);
    seen |= size.row_axes;
  }
}

std::int64_t values_before_rows(const Shape& shape, std::uint32_t row_axis) {
  const std::vector<Size> places = places_of_rows(shape);
  const auto place = std::ranges::find(places, row_axis, &Size::row_axes);
  return place == places.end() ? 0 : place->factor;
}

Shape with_rows_kept(const Shape& from, Shape to) {
  Size before{1};
  for (Size& size : to) {
    size.outer = 1;
    if (std::has_single_bit(size.row_axes)) {
      const auto outer = divide_exactly({values_before_rows(from, size.row_axes)}, before);
      if (outer && divide_exactly({size.factor}, *outer))
        size.outer = static_cast<std::uint32_t>(outer->factor);
    }
    before = before * Size{size.factor};
  }
  if (places_of_rows(from) != places_of_rows(to)) would_mix_rows(to);
  return to;
}

void require_rows_in_order(const Shape& shape) {
  if (places_of_rows({product(shape)}) != places_of_rows(shape)) would_mix_rows(shape);
}

std::size_t position_of(std::int64_t axis, std::size_t rank) {
  const auto count = static_cast<std::int64_t>(rank);
  if (axis < -count || axis >= count) malformed("axis ", axis, " is out of range for rank ", rank);
  return static_cast<std::size_t>(axis < 0 ? axis + count : axis);
}

std::string describe(const Shape& shape) {
  std::vector<std::string> sizes;
  for (const Size size : shape) {
    const std::string multiple = size.factor == 1 ? "rows" : cat(size.factor, " x rows");
    sizes.push_back(size.counts_rows() ? multiple : cat(size.factor));
  }
  return cat('(', join(sizes, ", "), ')');
}

}  // namespace denserun::onnx

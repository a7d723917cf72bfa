#include "cpu/copies.hpp"

#include <algorithm>
#include <limits>

namespace denserun {

void copy_rows(Matrix x, float* y, std::size_t y_stride) {
  for (std::size_t row = 0; row < x.rows; ++row) {
    std::copy_n(x.values + row * x.width, x.width, y + row * y_stride);
  }
}

void fill_rows(const Fill& fill, std::size_t rows, float* y) {
  for (std::size_t row = 0; row < rows; ++row) y = std::ranges::copy(fill.values, y).out;
}

void select_columns(const Select& select, Matrix x, float* y) {
  const std::vector<std::uint32_t>& columns = select.columns;
  const auto skips = [](std::uint32_t column, std::uint32_t next) { return next != column + 1; };
  const bool is_slice = std::ranges::adjacent_find(columns, skips) == columns.end();
  for (std::size_t row = 0; row < x.rows; ++row) {
    const float* values = x.values + row * x.width;
    y = is_slice
            ? std::copy_n(values + columns[0], columns.size(), y)
            : std::ranges::transform(columns, y, [&](std::uint32_t i) { return values[i]; }).out;
  }
}

void look_up(const Lookup& lookup, Matrix indices, float* y) {
  for (std::size_t row = 0; row < indices.rows; ++row) {
    const float* entry = lookup.find(indices.values[row]);
    y = entry == nullptr
            ? std::fill_n(y, lookup.entry_width, std::numeric_limits<float>::quiet_NaN())
            : std::copy_n(entry, lookup.entry_width, y);
  }
}

}  // namespace denserun

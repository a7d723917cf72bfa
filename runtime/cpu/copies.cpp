#include "cpu/copies.hpp"

#include <algorithm>
#include <cstring>
#include <limits>
#include <numeric>

namespace denserun {
namespace {

/// Most runs are a few vectors long, and a call of memcpy would take longer than the copy.
void copy_run(const float* from, std::size_t count, float* to) {
  constexpr std::size_t kStep = 4;
  constexpr std::size_t kLongestByHand = 32;
  if (count == 1) {
    *to = *from;
  } else if (count < kStep || count > kLongestByHand) {
    std::memcpy(to, from, count * sizeof(float));
  } else {
    // The last step may go over some values again.
    for (std::size_t i = 0; i < count; i += kStep) {
      const std::size_t at = std::min(i, count - kStep);
      std::memcpy(to + at, from + at, kStep * sizeof(float));
    }
  }
}

}  // namespace

void copy_rows(Matrix x, float* y, std::size_t y_stride) {
  for (std::size_t row = 0; row < x.rows; ++row)
    copy_run(x.values + row * x.width, x.width, y + row * y_stride);
}

void fill_rows(const Fill& fill, std::size_t rows, float* y) {
  for (std::size_t row = 0; row < rows; ++row) y = std::ranges::copy(fill.values, y).out;
}

std::size_t run_length(const Select& select) {
  const std::vector<std::uint32_t>& columns = select.columns;
  std::size_t length = columns.size();
  for (std::size_t i = 1; i < columns.size(); ++i) {
    if (columns[i] != columns[i - 1] + 1) length = std::gcd(length, i);
  }
  return length;
}

void select_columns(const Select& select, std::size_t run, Matrix x, float* y) {
  const std::uint32_t* columns = select.columns.data();
  const std::size_t width = select.columns.size();
  for (std::size_t row = 0; row < x.rows; ++row, y += width) {
    const float* values = x.values + row * x.width;
    if (run >= 4) {
      for (std::size_t i = 0; i < width; i += run) copy_run(values + columns[i], run, y + i);
    } else {
#pragma GCC unroll 4
      for (std::size_t i = 0; i < width; ++i) y[i] = values[columns[i]];
    }
  }
}

void look_up(const Lookup& lookup, Matrix indices, float* y) {
  const std::size_t width = lookup.entry_width;
  for (std::size_t row = 0; row < indices.rows; ++row, y += width) {
    if (const float* entry = lookup.find(indices.values[row])) {
      copy_run(entry, width, y);
    } else {
      std::fill_n(y, width, std::numeric_limits<float>::quiet_NaN());
    }
  }
}

}  // namespace denserun

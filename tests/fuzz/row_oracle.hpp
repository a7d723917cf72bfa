#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "files/inputs.hpp"
#include "fuzzing.hpp"

namespace denserun::fuzzing {

using Floats = std::vector<float>;

/// Rounding to a double first may change the last bit of a float.
inline bool is_nearly(WideNumber wide, float value) {
  const auto rounded = rounded_to<float>(wide);
  return std::nextafter(value, rounded) == rounded || (std::isnan(value) && std::isnan(rounded));
}

/// Every value of a file, read `step` rows at a time, or nothing if it is refused.
inline std::optional<Floats> read_all(std::string_view bytes, const TensorSpec& spec,
                                      const cli::CsvOptions& options, std::size_t step) {
  const MemoryFile file(bytes);
  return unless_refused([&] {
    const auto reader = cli::open_rows(InputFile(file.path()), spec, options);
    Floats values;
    std::size_t rows = 0;
    for (std::size_t count = step; count == step; rows += count) count = reader->read(step, values);
    expect(values.size() == rows * spec.width(), "rows are whole");
    expect(rows == cli::product(reader->leading_axes().value_or(cli::Shape{rows})),
           "the rows are as many as stated");
    std::vector<WideNumber> wide;
    cli::open_rows(InputFile(file.path()), spec, options)->read(rows, wide);
    expect(std::ranges::equal(wide, values, is_nearly), "wide rows are the same but for digits");
    return values;
  });
}

inline bool same(const std::optional<Floats>& first, const std::optional<Floats>& second) {
  if (!first || !second) return !first && !second;
  return std::ranges::equal(
      *first, *second, [](float a, float b) { return a == b || (std::isnan(a) && std::isnan(b)); });
}

}  // namespace denserun::fuzzing

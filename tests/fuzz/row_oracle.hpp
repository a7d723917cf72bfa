#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "files/inputs.hpp"
#include "fuzzing.hpp"

namespace denserun::fuzzing {

using Floats = std::vector<float>;

/// Every value of a file, read `step` rows at a time, or nothing if it is refused.
inline std::optional<Floats> read_all(std::string_view bytes, const TensorSpec& spec,
                                      const cli::ReadOptions& options, std::size_t step) {
  const MemoryFile file(bytes);
  return unless_refused([&] {
    const auto reader = cli::open_rows(InputFile(file.path()), spec, options);
    std::array read{cli::InputRows{&spec, Values(reader->type_for(spec.type))}};
    std::size_t rows = 0;
    for (std::size_t count = step; count == step; rows += count) count = reader->read(step, read);
    Floats values(read[0].values.size());
    expect(values.size() == rows * spec.width(), "rows are whole");
    expect(rows == reader->layout().value_or(Layout{{rows}}).rows(),
           "the rows are as many as stated");
    if (convert(read[0].values.view(), spec.type, values) < values.size())
      throw Error(ErrorCode::kInvalidArgument, "a value is beyond float32");
    return values;
  });
}

inline bool same(const std::optional<Floats>& first, const std::optional<Floats>& second) {
  if (!first || !second) return !first && !second;
  return std::ranges::equal(
      *first, *second, [](float a, float b) { return a == b || (std::isnan(a) && std::isnan(b)); });
}

}  // namespace denserun::fuzzing

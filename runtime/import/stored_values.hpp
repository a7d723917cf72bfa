#pragma once

#include <cstring>
#include <string_view>
#include <vector>

namespace denserun {

/// Reads little-endian values of type `Stored`, which need not be aligned, and converts each.
template <class Stored, class Convert>
auto read_stored(std::string_view bytes, Convert convert) {
  std::vector<decltype(convert(Stored{}))> values(bytes.size() / sizeof(Stored));
  for (std::size_t i = 0; i < values.size(); ++i) {
    Stored stored{};
    std::memcpy(&stored, &bytes[i * sizeof stored], sizeof stored);
    values[i] = convert(stored);
  }
  return values;
}

inline constexpr auto kToFloat = [](auto value) { return static_cast<float>(value); };

}  // namespace denserun

#pragma once

// What any model must stay within, so that a small file cannot ask for unbounded memory or time.
// docs/models.md lists them.

#include <cstddef>

namespace denserun {

/// The limit of protobuf, and far beyond any network that denserun is meant for.
inline constexpr std::size_t kMaxFileBytes = std::size_t{2} << 30;
inline constexpr std::size_t kMaxNodes = std::size_t{1} << 20;
/// Of inputs, and of outputs.
inline constexpr std::size_t kMaxPorts = 1024;
inline constexpr std::size_t kMaxRank = 16;
/// The widest value. It also keeps every column index exact as a float.
inline constexpr std::size_t kMaxWidth = std::size_t{1} << 24;
/// The widths of all values together.
inline constexpr std::size_t kMaxTotalWidth = std::size_t{1} << 25;
/// The weights that one row uses, each counted as often as it is used.
inline constexpr std::size_t kMaxWeights = kMaxFileBytes / sizeof(float);

}  // namespace denserun

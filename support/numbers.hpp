#pragma once

#include <cstddef>

namespace denserun {

constexpr std::size_t divide_up(std::size_t count, std::size_t divisor) {
  return (count + divisor - 1) / divisor;
}

constexpr std::size_t round_up(std::size_t count, std::size_t multiple) {
  return divide_up(count, multiple) * multiple;
}

/// The size of each part when `count`, which is not zero, is cut into the fewest nearly equal parts
/// of at most `limit`.
constexpr std::size_t even_share(std::size_t count, std::size_t limit) {
  return divide_up(count, divide_up(count, limit));
}

}  // namespace denserun

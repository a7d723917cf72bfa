#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "denserun/error.hpp"
#include "support/text.hpp"

namespace denserun::cli {

using Shape = std::vector<std::size_t>;

/// What an input file holds, in row-major order.
struct InputArray {
  Shape shape;
  std::vector<float> values;
};

struct OutputArray {
  Shape shape;
  std::size_t width = 0;  ///< Of one row.
  std::variant<std::vector<float>, std::vector<std::int64_t>> values;
};

/// As NumPy prints it: "(33, 8)", "(33,)".
inline std::string describe(const Shape& shape) {
  return cat('(', join(shape, ", "), shape.size() == 1 ? ",)" : ")");
}

/// Ends the command with exit status 2.
template <class... Pieces>
[[noreturn]] void reject(const Pieces&... complaint) {
  throw Error(ErrorCode::kInvalidArgument, cat(complaint...));
}

}  // namespace denserun::cli

#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "denserun/error.hpp"
#include "denserun/model.hpp"
#include "support/axes.hpp"
#include "support/input_values.hpp"
#include "support/text.hpp"
#include "support/wide_number.hpp"

namespace denserun::cli {

using Shape = std::vector<std::size_t>;

/// Rows of one of a model's outputs.
using OutputValues = std::variant<std::vector<float>, std::vector<std::int64_t>>;

using axes::describe;
using axes::product;

/// How many slices an array has before its axis of rows, as the model's source lays it out.
inline std::size_t slices_in_source(const TensorSpec& spec) {
  return product(std::span(spec.row_shape).first(spec.source_row_axis));
}

/// How the inputs' files lay out their rows, which the outputs follow.
struct RowAxes {
  /// The axes that count rows, if that is known yet.
  std::optional<Shape> leading;
  /// Whether the rows of a recurrent state are on the axis where the model's source has them.
  bool as_in_source = false;
};

/// Ends the command with exit status 2.
template <class... Pieces>
[[noreturn]] void reject(const Pieces&... complaint) {
  throw Error(ErrorCode::kInvalidArgument, cat(complaint...));
}

}  // namespace denserun::cli

#pragma once

#include <string>
#include <vector>

#include "denserun/binding.hpp"
#include "denserun/error.hpp"
#include "support/axes.hpp"
#include "support/text.hpp"
#include "support/values.hpp"

namespace denserun::cli {

using axes::describe;
using axes::product;

/// How the outputs are to hold their rows.
struct OutputLayouts {
  std::vector<Layout> layouts;
  bool knows_rows = true;  ///< If not, each has one axis of rows, whose size is zero so far.
};

/// Ends the command with exit status 2.
template <class... Pieces>
[[noreturn]] void reject(const Pieces&... complaint) {
  throw Error(ErrorCode::kInvalidArgument, cat(complaint...));
}

}  // namespace denserun::cli

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "denserun/binding.hpp"

namespace denserun::cli {

/// What the user has said of the input files. The rest is worked out from each file.
struct ReadOptions {
  AxisOrder order = AxisOrder::kSource;  ///< Of .npy files. The others are for CSV.
  std::optional<bool> header;
  std::optional<bool> index_column;
  std::optional<bool> decimal_comma;
  bool by_position = false;  ///< Columns are read in order, whatever their headings.
  /// The file is for an input of one column, which is known only by the input's name.
  bool may_have_other_heading = false;
  /// The headings of the columns whose text is to be copied to the output.
  std::vector<std::string> keep;
};

}  // namespace denserun::cli

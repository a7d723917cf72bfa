#pragma once

// Finds columns by name, in the same way for a CSV header and for a DataFrame.

#include <span>
#include <string>
#include <vector>

namespace denserun {

struct ColumnMatch {
  /// How many of the names have a heading.
  std::size_t found = 0;
  /// Where each name is among the headings, if there is no problem.
  std::vector<std::size_t> positions;
  /// Says which names are missing, or head two columns. Empty if none is or does.
  std::string problem;
};

/// A name that no heading has exactly may have one that differs in case, or in spaces for
/// underscores, as long as that could be no other name's.
ColumnMatch match_columns(std::span<const std::string> names,
                          std::span<const std::string> headings);

}  // namespace denserun

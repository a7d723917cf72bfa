#pragma once

#include <optional>
#include <string>
#include <vector>

namespace denserun::cli {

/// What the user has said of the CSV inputs. The rest is worked out from each file.
struct CsvOptions {
  std::optional<bool> header;
  std::optional<bool> index_column;
  std::optional<bool> decimal_comma;
  /// The headings of the columns whose text is to be copied to the output.
  std::vector<std::string> keep;
};

}  // namespace denserun::cli

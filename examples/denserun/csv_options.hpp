#pragma once

#include <optional>

namespace denserun::cli {

/// What the user has said of the CSV inputs. The rest is worked out from each file.
struct CsvOptions {
  std::optional<bool> header;
  std::optional<bool> index_column;
  std::optional<bool> decimal_comma;
};

}  // namespace denserun::cli

#pragma once

// Lays out a CSV file by the names in its header.

#include <optional>

#include "files/csv_layout.hpp"

namespace denserun::cli {

/// Nothing, if no line of the sample names a column of the model's and none is to be kept. Rejects
/// a header that has only some of them. `likely_separator` is the one that the numbers suggest.
std::optional<CsvLayout> lay_out_by_header(std::span<const Record> sample, char likely_separator,
                                           const TensorSpec& spec, const ReadOptions& options,
                                           const std::string& name);

/// For a header that has none of the columns that `spec` names. Rejects it if it has other names,
/// since nothing then says that its columns are the model's, or are in its order.
void require_no_names(std::span<const std::string> headings, const TensorSpec& spec,
                      const std::string& place);

}  // namespace denserun::cli

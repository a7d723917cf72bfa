#pragma once

// Lays out a CSV file by the names in its header.

#include <optional>

#include "files/csv_layout.hpp"

namespace denserun::cli {

/// Nothing, if no line of the sample names a column of the model's and none is to be kept. Rejects
/// a header that has only some of them. `likely_separator` is the one that the numbers suggest.
std::optional<CsvLayout> lay_out_by_header(std::span<const Record> sample, char likely_separator,
                                           const TensorSpec& spec, const CsvOptions& options,
                                           const std::string& name);

/// The note for a file that names none of the columns that `spec` does.
std::string warn_of_order(const TensorSpec& spec);

}  // namespace denserun::cli

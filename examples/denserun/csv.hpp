#pragma once

#include <string>
#include <string_view>

#include "array.hpp"
#include "support/file.hpp"

namespace denserun::cli {

/// Reads lines of exactly `width` comma-separated numbers, with no header. Blank lines, a UTF-8
/// byte order mark and CRLF are allowed. Anything else is rejected with its line and column.
InputArray read_csv(std::string_view text, const std::string& name, std::size_t width);

/// One line per row, with the shortest digits that read back as the same number.
void write_csv(const OutputArray& array, OutputFile& file);

}  // namespace denserun::cli

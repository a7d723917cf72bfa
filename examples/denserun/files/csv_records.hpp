#pragma once

#include <optional>
#include <string>

#include "files/text_lines.hpp"

namespace denserun::cli {

/// A line that is not blank, or several if a quoted cell spans them.
struct Record {
  std::size_t line = 0;
  std::string text;
  bool is_comment = false;
  /// The first blank line since the last record that was no comment, if there is one.
  std::optional<std::size_t> blank_line;
};

class CsvRecords {
 public:
  explicit CsvRecords(TextLines lines) : lines_(std::move(lines)) {}

  /// Returns false at the end of the file.
  bool next(Record& record);

  [[nodiscard]] const TextLines& lines() const { return lines_; }

 private:
  void complete_quoted_cell(Record& record);

  TextLines lines_;
  std::optional<std::size_t> blank_line_;
};

}  // namespace denserun::cli

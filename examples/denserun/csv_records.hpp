#pragma once

#include <optional>
#include <string>

#include "text_lines.hpp"

namespace denserun::cli {

/// A line that is neither blank nor a comment, or several if a quoted cell spans them.
struct Record {
  std::size_t line = 0;
  std::string text;
  /// The first blank line since the record before, if there is one.
  std::optional<std::size_t> blank_line;
};

class CsvRecords {
 public:
  explicit CsvRecords(TextLines lines) : lines_(std::move(lines)) {}

  /// Returns false at the end of the file.
  bool next(Record& record);

  [[nodiscard]] const TextLines& lines() const { return lines_; }
  /// How many comment lines have been skipped since the last call.
  std::size_t take_comment_count() { return std::exchange(comments_, 0); }

 private:
  void complete_quoted_cell(Record& record);

  TextLines lines_;
  std::size_t comments_ = 0;
};

}  // namespace denserun::cli

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "files/array.hpp"

namespace denserun::cli {

/// The rows of one input file, read in order and in bounded memory.
class RowReader {
 public:
  virtual ~RowReader() = default;

  /// Appends `rows` rows to `values`, or fewer if the file ends first, and returns how many.
  virtual std::size_t read(std::size_t rows, std::vector<float>& values) = 0;
  /// The same, with all the digits that int64 or float64 can hold.
  virtual std::size_t read(std::size_t rows, std::vector<WideNumber>& values) = 0;

  /// The axes that count rows, if the file states them.
  [[nodiscard]] virtual std::optional<Shape> leading_axes() const = 0;

  /// Whether the file has its rows on a later axis, as the model's source does.
  [[nodiscard]] virtual bool has_rows_later() const { return false; }

  /// From 0 to 1, if the file's length is known.
  [[nodiscard]] virtual std::optional<double> fraction_read() const = 0;

  /// The cells of CsvOptions::keep, row after row, from the rows read since the last call.
  virtual std::vector<std::string> take_kept() { return {}; }

  /// What has been skipped or assumed since the last call, for the user to check.
  virtual std::vector<std::string> take_notes() { return {}; }
};

}  // namespace denserun::cli

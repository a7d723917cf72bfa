#pragma once

#include <optional>
#include <string>
#include <vector>

#include "files/array.hpp"

namespace denserun::cli {

/// Some rows of one of a model's inputs.
struct InputRows {
  const TensorSpec* spec;
  Values values;
};

/// The rows of one input file, read in order and in bounded memory.
class RowReader {
 public:
  virtual ~RowReader() = default;

  /// The type in which it gives the values for an input of this type.
  [[nodiscard]] virtual ElementType type_for(ElementType input) const = 0;

  /// Reads `rows` rows, or fewer if the file ends first, and returns how many. The inputs get the
  /// values of each row in turn, each as many as it has in a row.
  virtual std::size_t read(std::size_t rows, std::span<InputRows> inputs) = 0;

  /// Nothing unless the file states a shape.
  [[nodiscard]] virtual std::optional<Layout> layout() const = 0;

  /// From 0 to 1, if the file's length is known.
  [[nodiscard]] virtual std::optional<double> fraction_read() const = 0;

  /// The cells of ReadOptions::keep, row after row, from the rows read since the last call.
  virtual std::vector<std::string> take_kept() { return {}; }

  /// What has been skipped or assumed since the last call, for the user to check.
  virtual std::vector<std::string> take_notes() { return {}; }
};

}  // namespace denserun::cli

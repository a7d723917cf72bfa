#pragma once

#include <memory>
#include <string>
#include <vector>

#include "csv_options.hpp"
#include "denserun/model.hpp"
#include "row_reader.hpp"
#include "support/file.hpp"

namespace denserun::cli {

/// A reader for .npy or CSV, by the file's content.
std::unique_ptr<RowReader> open_rows(InputFile file, const TensorSpec& spec,
                                     const CsvOptions& options);

/// The same rows of each of a model's inputs, in model order.
struct InputChunk {
  std::size_t rows = 0;
  std::vector<std::vector<float>> values;
};

/// The files of all of a model's inputs, read in step.
class InputFiles {
 public:
  /// `arguments` are as for assign_files().
  InputFiles(const std::vector<std::string>& arguments, const std::vector<TensorSpec>& specs,
             const CsvOptions& options);

  /// Replaces `chunk` with the next `rows` rows, or fewer if the files end first.
  void read(std::size_t rows, InputChunk& chunk);

  /// The first input's axes that count rows, if it states them.
  [[nodiscard]] std::optional<Shape> leading_axes() const;
  [[nodiscard]] std::optional<double> fraction_read() const;
  /// The readers' notes, each with its file's name.
  std::vector<std::string> take_notes();

 private:
  struct Input {
    std::string name;
    std::size_t width;
    std::unique_ptr<RowReader> reader;
  };

  static void require_same_axes(const Input& input, const Input& other);
  std::size_t read_step(std::size_t rows, InputChunk& chunk);

  std::vector<Input> inputs_;
  std::size_t rows_per_step_;
  std::size_t rows_read_ = 0;
};

}  // namespace denserun::cli

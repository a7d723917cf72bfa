#pragma once

#include <memory>
#include <string>
#include <vector>

#include "denserun/model.hpp"
#include "files/csv_options.hpp"
#include "files/row_reader.hpp"
#include "support/file.hpp"

namespace denserun::cli {

/// A reader for .npy or CSV, by the file's content.
std::unique_ptr<RowReader> open_rows(InputFile file, const TensorSpec& spec,
                                     const CsvOptions& options);

/// The same rows of each of a model's inputs, in model order.
struct InputChunk {
  std::size_t rows = 0;
  std::vector<InputValues> values;  ///< One that broadcasts may have a single row.
  std::vector<std::string> kept;    ///< See RowReader::take_kept.

  [[nodiscard]] std::vector<InputView> views() const;
};

/// The files of all of a model's inputs, read in step.
class InputFiles {
 public:
  /// `arguments` are as for assign_files(). A single FILE feeds all the inputs of a model that
  /// names its columns. Columns are kept from the first file whose input does not broadcast.
  InputFiles(const std::vector<std::string>& arguments, const std::vector<TensorSpec>& specs,
             CsvOptions options);

  /// Replaces `chunk` with the next `rows` rows, or fewer if the files end first.
  void read(std::size_t rows, InputChunk& chunk);

  [[nodiscard]] RowAxes row_axes() const;

  [[nodiscard]] std::optional<double> fraction_read() const;
  /// The readers' notes, each with its file's name.
  std::vector<std::string> take_notes();

 private:
  struct Input {
    std::string name;
    std::unique_ptr<RowReader> reader;
    std::size_t width;
    /// Its rows of the present chunk: floats, unless the model would use more digits.
    std::variant<std::vector<float>, std::vector<WideNumber>> values;
    bool may_broadcast;
    /// Its one row goes with all the others' rows.
    bool broadcasts = false;

    std::size_t read(std::size_t rows);
  };

  static void require_same_axes(const Input& input, const Input& other);
  void require_one_order() const;
  /// The first input that has a row for each of the model's.
  [[nodiscard]] const Input& leader() const;
  std::size_t read_step(std::size_t rows);
  void deal_out(InputChunk& chunk) const;

  std::vector<TensorSpec> specs_;
  std::vector<Input> inputs_;
  std::size_t rows_per_step_;
  std::size_t rows_read_ = 0;
};

}  // namespace denserun::cli

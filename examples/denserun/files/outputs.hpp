#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "denserun/model.hpp"
#include "files/array.hpp"
#include "support/file.hpp"

namespace denserun::cli {

/// Whether the name of a file says that it is of this format. One without an extension may be CSV.
bool is_npy_name(const std::string& path);
bool is_csv_name(const std::string& path);

/// "-" is standard output.
OutputFile open_output(const std::string& path);

/// The same rows of each of a model's outputs, in model order.
using OutputChunk = std::vector<OutputValues>;

/// Makes room in `chunk` for `rows` rows of `specs`.
void resize_chunk(OutputChunk& chunk, std::size_t rows, const std::vector<TensorSpec>& specs);

std::vector<OutputView> views_of(OutputChunk& chunk);

class RowWriter;

/// The files for a model's outputs. A name that ends in .npy gets that format, and any other gets
/// CSV. Until commit(), a file that is to be replaced is untouched. A constant output is written
/// once, and not for each row.
class OutputFiles {
 public:
  /// `arguments` are as for assign_files().
  /// With `uses_labels`, CSV has a class's text label in place of its number.
  OutputFiles(const std::vector<std::string>& arguments, const Model& model,
              const RowAxes& row_axes, bool uses_labels = false);
  ~OutputFiles();

  [[nodiscard]] bool use_standard_output() const { return use_standard_output_; }

  /// Each row of CSV starts with its share of `kept`.
  void write(const OutputChunk& chunk, std::span<const std::string> kept = {});
  void commit();

 private:
  struct Output {
    std::size_t index;
    std::unique_ptr<RowWriter> writer;
    std::optional<OutputValues> constant;
  };

  std::vector<Output> outputs_;
  bool use_standard_output_ = false;
};

}  // namespace denserun::cli

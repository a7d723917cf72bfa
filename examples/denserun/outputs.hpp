#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "array.hpp"
#include "denserun/model.hpp"
#include "support/file.hpp"

namespace denserun::cli {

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
  /// `arguments` are as for assign_files(). `leading_axes` count the rows, if that is known yet.
  OutputFiles(const std::vector<std::string>& arguments, const Model& model,
              const std::optional<Shape>& leading_axes);
  ~OutputFiles();

  [[nodiscard]] bool use_standard_output() const { return use_standard_output_; }

  void write(const OutputChunk& chunk);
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

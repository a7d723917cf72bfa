#pragma once

// Connects the files of a command line to a model's inputs and outputs.

#include <optional>
#include <string>
#include <vector>

#include "array.hpp"
#include "denserun/model.hpp"
#include "support/file.hpp"

namespace denserun::cli {

/// The file given for each of `specs`, if any. An argument is NAME=FILE, or else a FILE that goes
/// to the first one not yet taken. `kind` is "input" or "output".
std::vector<std::optional<std::string>> assign_files(const std::vector<std::string>& arguments,
                                                     const std::vector<TensorSpec>& specs,
                                                     std::string_view kind);

struct InputRows {
  std::vector<std::vector<float>> values;  ///< In model order.
  Shape leading;                           ///< The first input's axes that count rows.
};

/// Reads every input, as .npy or CSV by its content, and checks the shapes.
InputRows read_inputs(const std::vector<std::string>& arguments,
                      const std::vector<TensorSpec>& specs);

/// "-" is standard output.
OutputFile open_output(const std::string& path);

/// Where one output goes.
class Destination {
 public:
  /// A name that ends in .npy gets that format, and any other gets CSV.
  Destination(std::size_t output, const std::string& path);

  void write(const std::vector<OutputArray>& outputs);
  void commit() { file_.commit(); }

 private:
  std::size_t output_;
  bool npy_;
  OutputFile file_;
};

std::vector<Destination> open_destinations(const std::vector<std::string>& arguments,
                                           const std::vector<TensorSpec>& specs);

/// Empty arrays for the model's outputs.
std::vector<OutputArray> make_outputs(const Shape& leading, const std::vector<TensorSpec>& specs);

}  // namespace denserun::cli

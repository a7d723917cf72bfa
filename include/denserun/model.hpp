#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "denserun/export.hpp"
#include "denserun/file_path.hpp"
#include "denserun/view.hpp"

namespace denserun {

/// One input or output of a model.
struct DENSERUN_API TensorSpec {
  std::string name;
  /// For an input, its type in the model's source. One of numbers takes a view of any numbers, but
  /// refuses a value that this type cannot hold. For an output, the type of its view: kInt64, or
  /// else kFloat32 or kFloat64, each of which also takes a view of the other.
  ElementType type = ElementType::kFloat32;
  /// The shape of one row, such as {28, 28}. Empty for one value per row.
  std::vector<std::size_t> row_shape;
  /// The axis that counts rows in the source file, such as 1 for a recurrent state of (layers,
  /// rows, size). A view holds whole rows one after another, whatever this is.
  std::size_t source_row_axis = 0;

  /// For an input, whether a call may give one row of it to go with all rows of the others.
  bool broadcasts = false;
  /// For an input, the name of each value in a row. Empty if the model does not know them. Views
  /// are always read in order; the command and the Python package match tables to these names.
  std::vector<std::string> columns = {};

  /// For an output, whether it depends on no input, as a version number. Every row gets a copy.
  bool is_constant = false;
  /// For an output that numbers classes whose labels are texts, the label of each number from 0.
  std::vector<std::string> labels = {};

  /// For an input, whether the model has a rule for a NaN in each value of a row, as an imputer is.
  /// Among texts, that is kGap. Empty if it has none. A gap in a file is refused where it has none.
  std::vector<bool> takes_gaps = {};
  /// For an input of texts, those that the model looks it up among.
  std::vector<std::string> categories = {};
  /// For an input, whether its values are times, in seconds since 1970. Tables may then have dates.
  bool is_time = false;

  /// The number of values in one row.
  [[nodiscard]] std::size_t width() const noexcept;
};

/// A few rows with known answers, worked out with ideal rounding when the model was made.
/// Each list has one entry per input or output, in model order.
struct DENSERUN_API Samples {
  std::size_t rows = 0;
  /// Large ids are rounded here, and texts are numbered. Model::sample_inputs() has them as they
  /// are.
  std::vector<std::vector<float>> inputs;
  std::vector<std::vector<float>> expected;
  /// How far fp32 rounding may move each expected value. Infinite where it may decide the answer.
  std::vector<std::vector<float>> tolerances;
  /// For each output, how much further the CPU's integer layers may move it. Empty without those.
  std::vector<float> slack = {};

  /// Whether `value` is a right answer for `expected[output][index]`.
  [[nodiscard]] bool accepts(std::size_t output, std::size_t index, float value) const;
};

/// What a dense layer's weights are rounded to.
enum class WeightType { kFloat32, kFloat16, kBfloat16 };

/// The arithmetic of a dense layer on the CPU. See tuning.hpp.
enum class Precision { kFloat32, kInt16, kInt8 };

/// Choices to make while reading a model.
struct LoadOptions {
  /// The outputs to keep, in this order; all of them if empty. What only the others need is
  /// dropped, and so need not be supported. The inputs stay as they are.
  std::vector<std::string> outputs;
  /// For safetensors, which does not store them: what follows each layer, such as "relu" or "none".
  std::vector<std::string> activations;
  /// For safetensors: its layers' names in order, where their numbers and widths leave a doubt.
  std::vector<std::string> layers = {};
  /// A name for each value in a row of the first input, then of the next, and so on. They take the
  /// place of any that the file has.
  std::vector<std::string> columns = {};
  /// For ONNX: a size for each axis that the file leaves open within a row, by the axis's name. One
  /// that has no name goes by its input's name and its position, as in "x:1".
  std::map<std::string, std::size_t> dims = {};
  /// Rounds the dense layers' weights to this type. With 16 bits they take half the room in a
  /// model.bin, and a single row is quicker on the CPU. The answers move by that rounding.
  WeightType weights = WeightType::kFloat32;
  /// For ONNX: a value for each input of a single number that is to be fixed, by its name. It is
  /// then no input, and a branch that it rules out need not be supported.
  std::map<std::string, double> constants = {};
};

/// A trained network. It is immutable, cheap to copy and safe to share among threads.
class DENSERUN_API Model {
 public:
  /// Reads a model.bin, an ONNX file or a safetensors state dict, told apart by content.
  /// Throws Error: kIo, kBadModel, kUnsupportedModel, or kInvalidArgument if `options` do not fit.
  static Model load(const FilePath& path, const LoadOptions& options = {});

  /// The same from memory, which is not kept. ONNX external data cannot be found this way.
  static Model from_bytes(const void* data, std::size_t size, const LoadOptions& options = {});

  /// Writes a model.bin. The file is replaced whole or not at all. Throws Error: kIo.
  /// Returns the file's hash, which is hash() unless the model was read from an older format.
  std::string save(const FilePath& file) const;

  /// What save() would write.
  [[nodiscard]] std::string to_bytes() const;

  [[nodiscard]] const std::vector<TensorSpec>& inputs() const noexcept;
  [[nodiscard]] const std::vector<TensorSpec>& outputs() const noexcept;
  [[nodiscard]] const Samples& samples() const noexcept;
  /// The sample rows as a call takes them. The views last as long as the model or any copy of it.
  [[nodiscard]] std::vector<InputView> sample_inputs() const;

  /// What the importer has to say of the file, such as the order of a state dict's layers. They are
  /// not saved.
  [[nodiscard]] const std::vector<std::string>& notes() const noexcept;

  /// Sixteen hex digits that identify the model: the checksum of the model.bin that it was read
  /// from, or else of the one that save() writes.
  [[nodiscard]] const std::string& hash() const noexcept;

  /// Its inputs, layers and outputs as text for people. The layout may change.
  [[nodiscard]] std::string describe() const;

 private:
  friend class ModelBuilder;
  friend struct Internals;
  struct Impl;
  explicit Model(std::shared_ptr<const Impl> impl);

  std::shared_ptr<const Impl> impl_;
};

}  // namespace denserun

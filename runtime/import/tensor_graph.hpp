#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "denserun/error.hpp"
#include "import/tensor.hpp"

namespace denserun::onnx {

/// An operation would work along an axis that counts rows.
class MixesRows : public Error {
 public:
  explicit MixesRows(const std::string& message) : Error(ErrorCode::kUnsupportedModel, message) {}
};

/// Positions among a tensor's values.
using Positions = std::vector<std::uint32_t>;

/// A Graph under construction, seen as tensors. A step on constants alone is worked out at once,
/// so the same translation of an operator both builds the graph and folds constants.
class TensorGraph {
 public:
  /// `row_counts` has the declared size of each leading axis that counts rows, or 0 where that is
  /// open. An axis of size one needs no symbol: each row is then one run of the model.
  explicit TensorGraph(std::vector<std::int64_t> row_counts) : row_counts_(std::move(row_counts)) {}

  /// The size that stands for a leading axis.
  [[nodiscard]] Size row_count(std::size_t axis) const;

  /// What `size` comes to with as many rows as the file declares, if it does.
  [[nodiscard]] std::optional<std::int64_t> declared(Size size) const;

  Tensor add_input(std::string name, Tensor::Type type, const Shape& leading, const Shape& row);
  void add_output(std::string name, const Tensor& tensor);

  /// The result of an operation, which has one group for each of `groups` runs of values.
  Tensor emit(Operation operation, std::span<const Tensor> operands, std::size_t groups,
              Shape shape, Tensor::Type type);

  /// The values of x at `positions`.
  Tensor pick(const Tensor& x, Positions positions, Shape shape);

  /// The values of x as they lie, under another shape with as many for each row.
  [[nodiscard]] Tensor view(Tensor x, Shape shape) const;

  /// Accounts for making this many values, and throws Error once they are out of all proportion to
  /// the file's own.
  void spend(std::size_t values);
  void earn(std::size_t stored_values) { allowance_ += kAllowancePerStoredValue * stored_values; }

  [[nodiscard]] const Graph& graph() const { return graph_; }

 private:
  static constexpr std::size_t kAllowancePerStoredValue = 16;

  [[nodiscard]] std::uint32_t all_row_axes() const;
  [[nodiscard]] std::vector<std::size_t> row_shape_of(const Shape& shape) const;
  ValueId value_of(const Tensor& tensor);

  std::vector<std::int64_t> row_counts_;
  std::size_t allowance_ = std::size_t{1} << 27;
  Graph graph_;
};

}  // namespace denserun::onnx

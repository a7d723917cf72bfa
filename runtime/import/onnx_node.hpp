#pragma once

// What an operator's translation sees of its node.

#include <memory>
#include <string_view>
#include <variant>
#include <vector>

#include "import/onnx_constant.hpp"
#include "import/onnx_proto.hpp"
#include "model/graph.hpp"

namespace denserun::onnx {

/// A tensor that depends on the input. Its leading axes count the rows.
struct Rows {
  ValueId value = 0;
  std::vector<std::int64_t> leading;  ///< As declared: zero or less where the size is open.
  std::vector<std::size_t> row_shape;
  ElementType type = ElementType::kFloat32;
  /// A Squeeze has dropped a batch axis of size one, which is kept here. Axes that ONNX counts from
  /// the front no longer line up.
  bool lost_batch_axis = false;

  [[nodiscard]] std::size_t rank() const { return leading.size() + row_shape.size(); }
};

using SharedConstant = std::shared_ptr<const Constant>;

/// What an ONNX name stands for. An optional input that was left out stands for nothing.
using Symbol = std::variant<std::monostate, Rows, SharedConstant>;

/// The accessors throw Error if the node does not have what they ask for.
struct NodeContext {
  const NodeProto& node;
  std::vector<Symbol> inputs;
  std::int64_t opset;
  const ModelFolder& folder;
  Graph& graph;

  [[nodiscard]] bool has_input(std::size_t index) const;
  [[nodiscard]] const Symbol& input(std::size_t index) const;
  [[nodiscard]] bool is_constant(std::size_t index) const;
  [[nodiscard]] const Rows& rows(std::size_t index) const;
  [[nodiscard]] const Rows& float_rows(std::size_t index) const;
  [[nodiscard]] const Constant& constant(std::size_t index) const;
  [[nodiscard]] const Constant& float_constant(std::size_t index) const;

  [[nodiscard]] const AttributeProto* attribute(std::string_view name) const;
  [[nodiscard]] float float_attribute(std::string_view name, float if_absent) const;
  [[nodiscard]] std::int64_t integer_attribute(std::string_view name, std::int64_t if_absent) const;

  /// Adds a node that reads `x` and keeps its shape.
  [[nodiscard]] Rows apply(Operation operation, Rows x) const;
};

}  // namespace denserun::onnx

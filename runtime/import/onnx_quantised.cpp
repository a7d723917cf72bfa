// Statically quantised models. Values are rounded as the file says, but stay in fp32.

#include <array>
#include <utility>

#include "import/onnx_halves.hpp"
#include "import/onnx_operators.hpp"
#include "model/refusal.hpp"

namespace denserun::onnx {
namespace {

/// A scale or a zero point, lined up with input 0: one value, or one for each slice along `axis`.
Tensor quantisation_parameter(const NodeContext& node, std::size_t index) {
  if (node.integer_attribute("block_size", 0) != 0)
    unsupported("quantisation in blocks is not supported; convert the float model instead");
  const Tensor values = to_floats(node.graph, node.constant(index));
  if (values.count() == 1) return reshape(node.graph, values, {});
  return starting_at(node.graph, values, node.axis(1), node.input().rank());
}

template <class Integer>
Activation clip_to() {
  using Limits = std::numeric_limits<Integer>;
  return {Function::kClip, Limits::min(), Limits::max()};
}

DataType quantised_type(const NodeContext& node) {
  if (node.has_input(2)) return node.constant(2).stored_type;
  const auto named = static_cast<DataType>(node.integer_attribute("output_dtype", 0));
  return named == DataType::kUndefined ? DataType::kUint8 : named;
}

Activation saturation_of(DataType type) {
  if (type == DataType::kUint8) return clip_to<std::uint8_t>();
  if (type == DataType::kInt8) return clip_to<std::int8_t>();
  if (type == DataType::kUint16) return clip_to<std::uint16_t>();
  if (type == DataType::kInt16) return clip_to<std::int16_t>();
  unsupported("it can only quantise to integers of 8 or 16 bits, with a stored zero point");
}

Tensors quantise(const NodeContext& node) {
  const auto precision = static_cast<DataType>(node.integer_attribute("precision", 0) != 0
                                                   ? node.integer_attribute("precision", 0)
                                                   : static_cast<int>(node.input(1).stored_type));
  if (precision == DataType::kDouble) unsupported("it cannot divide in doubles");
  const auto rounded = [&](const Tensor& x) { return round_to_halves(node.graph, x, precision); };
  const Tensor steps =
      rounded(node.apply(Operator::kDivide, rounded(to_floats(node.graph, node.input())),
                         rounded(quantisation_parameter(node, 1))));
  const Tensor zero = node.has_input(2) ? quantisation_parameter(node, 2) : real(0);
  const Tensor y = node.apply(Operator::kAdd, node.apply({Function::kRound}, steps), zero);
  const DataType type = quantised_type(node);
  Tensor whole =
      node.graph.emit(Activate{saturation_of(type)}, {&y, 1}, 1, y.shape, Tensor::Type::kInteger);
  whole.stored_type = type;
  return {whole};
}

Tensors dequantise(const NodeContext& node) {
  Tensor steps = to_floats(node.graph, node.input());
  if (node.has_input(2))
    steps = node.apply(Operator::kSubtract, steps, quantisation_parameter(node, 2));
  return {node.apply(Operator::kMultiply, steps, quantisation_parameter(node, 1))};
}

}  // namespace

std::span<const Translator> quantised_operators() {
  static constexpr auto kTable = std::to_array<Translator>({
      {"DequantizeLinear", dequantise},
      {"QuantizeLinear", quantise},
  });
  return kTable;
}

}  // namespace denserun::onnx

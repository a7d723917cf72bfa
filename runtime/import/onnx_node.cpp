#include "import/onnx_node.hpp"

#include "model/refusal.hpp"

namespace denserun::onnx {
namespace {

/// Writers that follow proto3 leave out a value of zero.
template <class Number>
Number single(const std::vector<Number>& values, std::string_view name) {
  if (values.size() > 1) malformed("attribute ", name, " must be a single number");
  return values.empty() ? 0 : values[0];
}

}  // namespace

bool NodeContext::has_input(std::size_t index) const {
  return index < inputs.size() && !std::holds_alternative<std::monostate>(inputs[index]);
}

const Symbol& NodeContext::input(std::size_t index) const {
  if (!has_input(index)) malformed("input ", index, " is missing");
  return inputs[index];
}

bool NodeContext::is_constant(std::size_t index) const {
  return std::holds_alternative<SharedConstant>(input(index));
}

const Rows& NodeContext::rows(std::size_t index) const {
  if (is_constant(index)) unsupported("input ", index, " must not be a constant");
  return std::get<Rows>(inputs[index]);
}

const Rows& NodeContext::float_rows(std::size_t index) const {
  const Rows& x = rows(index);
  if (x.type != ElementType::kFloat32) unsupported("input ", index, " must hold floats");
  return x;
}

const Constant& NodeContext::constant(std::size_t index) const {
  if (!is_constant(index)) unsupported("input ", index, " must be a constant");
  return *std::get<SharedConstant>(inputs[index]);
}

const Constant& NodeContext::float_constant(std::size_t index) const {
  const Constant& values = constant(index);
  if (values.floats.empty()) unsupported("input ", index, " must hold floats");
  return values;
}

const AttributeProto* NodeContext::attribute(std::string_view name) const {
  const auto found = node.attributes.find(name);
  return found == node.attributes.end() ? nullptr : &found->second;
}

float NodeContext::float_attribute(std::string_view name, float if_absent) const {
  const AttributeProto* found = attribute(name);
  return found == nullptr ? if_absent : single(found->floats, name);
}

std::int64_t NodeContext::integer_attribute(std::string_view name, std::int64_t if_absent) const {
  const AttributeProto* found = attribute(name);
  return found == nullptr ? if_absent : single(found->integers, name);
}

Rows NodeContext::apply(Operation operation, Rows x) const {
  x.value = graph.add(std::move(operation), {x.value});
  return x;
}

}  // namespace denserun::onnx

#include "snapshot.hpp"

#include <algorithm>
#include <set>

#include "support/text.hpp"

namespace denserun::ort {
namespace {

bool computes_from_shapes(const Node& node) {
  const auto follows = [](const Value* input) { return input != nullptr && input->follows_shapes; };
  const auto is_fixed = [&](const Value* input) {
    return input == nullptr || input->is_constant || follows(input);
  };
  return node.op_type == "Shape" ||
         (std::ranges::any_of(node.inputs, follows) && std::ranges::all_of(node.inputs, is_fixed));
}

/// A file's shapes are mere hints to ONNX Runtime, and one that was exported with a fixed batch
/// often keeps that size everywhere but in its inputs.
void doubt_fixed_batch(Value& value) {
  if (value.dims && !value.dims->empty() && std::ranges::none_of(*value.dims, is_open))
    value.dims->front() = -1;
}

void read_type(Value& value) {
  const OrtTypeInfo* known = nullptr;
  const Ort::Status status(Ort::GetApi().GetValueInfoTypeInfo(value.handle, &known));
  const Ort::ConstTypeInfo type(known);
  if (known == nullptr || type.GetONNXType() != ONNX_TYPE_TENSOR) return;
  const Ort::ConstTensorTypeAndShapeInfo tensor = type.GetTensorTypeAndShapeInfo();
  value.type = tensor.GetElementType();
  if (tensor.HasShape()) value.dims = tensor.GetShape();
}

}  // namespace

std::string Node::describe() const {
  const auto named =
      std::ranges::find_if(outputs, [](const Value* each) { return each != nullptr; });
  const std::string name = handle.GetName();
  return cat(printable(op_type), ' ',
             quote(name.empty() && named != outputs.end() ? (*named)->name : name));
}

Snapshot::Snapshot(Ort::ConstGraph graph) : opsets_(graph.GetOperatorSets()) {
  for (const Ort::ConstNode& node : graph.GetNodes()) add(node);
}

void Snapshot::add(Ort::ConstNode handle) {
  const NodeId id = nodes_.size();
  Node node{.op_type = handle.GetOperatorType(), .handle = handle};
  bool may_vary = false;
  const auto read = [&](Ort::ConstValueInfo input) {
    Value& value = find(input);
    value.consumers.push_back(id);
    may_vary = may_vary || value.may_vary;
    if (value.producer) node.producers.push_back(*value.producer);
    return &value;
  };
  for (const auto& input : handle.GetInputs())
    node.inputs.push_back(input == nullptr ? nullptr : read(input));
  std::ranges::for_each(handle.GetImplicitInputs(), read);
  for (const auto& output : handle.GetOutputs()) {
    Value* value = output == nullptr ? nullptr : &find(output);
    node.outputs.push_back(value);
    if (value == nullptr) continue;
    value->producer = id;
    value->follows_shapes = computes_from_shapes(node);
    value->may_vary = may_vary;
    if (may_vary && !value->follows_shapes) doubt_fixed_batch(*value);
  }
  infer_width_from_weights(nodes_.emplace_back(std::move(node)));
}

Value& Snapshot::find(Ort::ConstValueInfo handle) {
  const auto [entry, is_new] = values_.try_emplace(handle.GetName());
  Value& value = entry->second;
  if (!is_new) return value;
  value = {.name = entry->first,
           .is_constant = handle.IsConstantInitializer(),
           .is_overridable = !handle.IsConstantInitializer() && handle.IsOptionalGraphInput(),
           .is_graph_output = handle.IsGraphOutput(),
           .handle = handle};
  read_type(value);
  value.may_vary = !value.dims || std::ranges::any_of(*value.dims, is_open);
  return value;
}

/// After a Reshape to a computed shape, ONNX Runtime may not know how wide a layer's input is.
void Snapshot::infer_width_from_weights(const Node& node) {
  const bool is_dense =
      node.op_type == "MatMul" ||
      (node.op_type == "Gemm" && attribute_or<std::int64_t>(node, "transA", 0) == 0);
  if (!is_dense || node.inputs.size() < 2 || node.inputs[0] == nullptr || node.inputs[1] == nullptr)
    return;
  std::optional<Dims>& dims = values_.at(node.inputs[0]->name).dims;
  const Value& weights = *node.inputs[1];
  if (dims && !dims->empty() && is_open(dims->back()) && weights.is_constant && weights.dims &&
      weights.dims->size() == 2)
    dims->back() = weights.dims->at(attribute_or<std::int64_t>(node, "transB", 0) != 0 ? 1 : 0);
}

Boundary::Boundary(const Snapshot& graph, const NodeIds& nodes) {
  const auto is_inside = [&](NodeId id) { return std::ranges::binary_search(nodes, id); };
  std::set<const Value*> seen{nullptr};
  for (const NodeId id : nodes) {
    const Node& node = graph.nodes()[id];
    for (const Value* input : node.inputs) {
      if (seen.insert(input).second) (input->is_constant ? constants : inputs).push_back(input);
    }
    for (const Value* output : node.outputs) {
      if (seen.insert(output).second &&
          (output->is_graph_output || !std::ranges::all_of(output->consumers, is_inside)))
        outputs.push_back(output);
    }
  }
}

}  // namespace denserun::ort

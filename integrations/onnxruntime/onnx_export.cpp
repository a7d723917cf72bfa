// The numbers of the fields are onnx.proto's.

#include "onnx_export.hpp"

#include <protozero/pbf_writer.hpp>

#include "support/hash.hpp"
#include "support/text.hpp"

namespace denserun::ort {
namespace {

using protozero::pbf_writer;

void write_tensor(pbf_writer tensor, const std::string& name, Ort::ConstValue value) {
  const Ort::TensorTypeAndShapeInfo info = value.GetTensorTypeAndShapeInfo();
  if (info.GetElementType() == ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING)
    throw Error(ErrorCode::kUnsupportedModel, cat(quote(name), " holds text"));
  for (const std::int64_t size : info.GetShape()) tensor.add_int64(1, size);
  tensor.add_int32(2, info.GetElementType());
  tensor.add_string(8, name);
  if (const std::size_t size = value.GetTensorSizeInBytes())
    tensor.add_bytes(9, static_cast<const char*>(value.GetTensorRawData()), size);
}

template <class Element>
std::vector<Element> values_of(Ort::ConstOpAttr attribute, OrtOpAttrType single) {
  std::vector<Element> values(attribute.GetType() == single ? 1 : 0);
  check(values.empty() ? attribute.GetValueArray(values) : attribute.GetValue(values[0]));
  return values;
}

/// The importer reads a single value as a list of one.
void write_attribute(pbf_writer out, Ort::ConstOpAttr attribute) {
  out.add_string(1, attribute.GetName());
  const OrtOpAttrType type = attribute.GetType();
  if (type == ORT_OP_ATTR_FLOAT || type == ORT_OP_ATTR_FLOATS) {
    for (const float value : values_of<float>(attribute, ORT_OP_ATTR_FLOAT))
      out.add_float(7, value);
  } else if (type == ORT_OP_ATTR_INT || type == ORT_OP_ATTR_INTS) {
    for (const std::int64_t value : values_of<std::int64_t>(attribute, ORT_OP_ATTR_INT))
      out.add_int64(8, value);
  } else if (type == ORT_OP_ATTR_STRING || type == ORT_OP_ATTR_STRINGS) {
    for (const std::string& value : values_of<std::string>(attribute, ORT_OP_ATTR_STRING))
      out.add_string(9, value);
  } else if (type == ORT_OP_ATTR_TENSOR) {
    Ort::Value tensor;
    check(attribute.GetTensorAttributeAsOrtValue(tensor));
    write_tensor({out, 5}, attribute.GetName(), tensor.GetConst());
  } else {
    throw Error(ErrorCode::kUnsupportedModel,
                cat("the attribute ", quote(attribute.GetName()), " is of an unknown type"));
  }
}

void write_node(pbf_writer out, const Node& node) {
  for (const Value* input : node.inputs) out.add_string(1, input == nullptr ? "" : input->name);
  for (const Value* output : node.outputs) out.add_string(2, output == nullptr ? "" : output->name);
  out.add_string(3, node.handle.GetName());
  out.add_string(4, node.op_type);
  for (const Ort::ConstOpAttr& attribute : node.handle.GetAttributes())
    write_attribute({out, 5}, attribute);
  out.add_string(7, node.handle.GetDomain());
}

void write_value_info(pbf_writer info, const Value& value) {
  info.add_string(1, value.name);
  pbf_writer type(info, 2);
  pbf_writer tensor(type, 1);
  tensor.add_int32(1, value.type);
  pbf_writer shape(tensor, 2);
  for (const std::int64_t size : value.dims.value_or(Dims()))
    pbf_writer(shape, 1).add_int64(1, size);
}

}  // namespace

std::uint64_t Constant::hash() const {
  return hash_bytes(
      {static_cast<const char*>(value.GetTensorRawData()), value.GetTensorSizeInBytes()});
}

OnnxSource::OnnxSource(const Snapshot& graph, const NodeIds& nodes, const Boundary& boundary)
    : opsets_(graph.opsets()) {
  pbf_writer out(graph_);
  for (const NodeId id : nodes) write_node({out, 1}, graph.nodes()[id]);
  for (const Value* input : boundary.inputs) write_value_info({out, 11}, *input);
  for (const Value* output : boundary.outputs) write_value_info({out, 12}, *output);
}

Model OnnxSource::import(const std::vector<Constant>& constants) const {
  constexpr int kIrVersion = 8;
  std::string graph = graph_;
  pbf_writer initializers(graph);
  for (const auto& [name, value] : constants) write_tensor({initializers, 5}, name, value);
  std::string bytes;
  pbf_writer model(bytes);
  model.add_int64(1, kIrVersion);
  model.add_message(7, std::exchange(graph, {}));
  for (const auto& [domain, version] : opsets_) {
    pbf_writer opset(model, 8);
    opset.add_string(1, domain);
    opset.add_int64(2, version);
  }
  return Model::from_bytes(bytes.data(), bytes.size());
}

}  // namespace denserun::ort

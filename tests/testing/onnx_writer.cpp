#include "testing/onnx_writer.hpp"

#include <protozero/pbf_writer.hpp>

#include "support/overloaded.hpp"

namespace denserun::testing {
namespace {

using protozero::pbf_writer;

std::string message(const auto& fill) {
  std::string bytes;
  pbf_writer writer(bytes);
  fill(writer);
  return bytes;
}

std::string nested(int field, const std::string& inner) {
  return message([&](pbf_writer& out) { out.add_message(field, inner); });
}

std::string number(int field, std::int64_t value) {
  return message([&](pbf_writer& out) { out.add_int64(field, value); });
}

std::string numbers(int field, const OnnxWriter::Dims& values) {
  std::string bytes;
  for (const std::int64_t value : values) bytes += number(field, value);
  return bytes;
}

}  // namespace

OnnxWriter& OnnxWriter::add(int field, const std::string& message) {
  graph_ += nested(field, message);
  return *this;
}

OnnxWriter& OnnxWriter::input(const std::string& name, const Dims& dims, int element_type) {
  std::string shape;
  for (const std::int64_t dim : dims)
    shape += nested(1, dim == 0 ? nested(2, "n") : number(1, dim));
  return add(11,
             nested(1, name) + nested(2, nested(1, number(1, element_type) + nested(2, shape))));
}

OnnxWriter& OnnxWriter::floats(const std::string& name, const Dims& dims,
                               const std::vector<float>& values) {
  const auto data = [&](pbf_writer& out) { out.add_packed_float(4, values.begin(), values.end()); };
  return add(5, numbers(1, dims) + number(2, 1) + nested(8, name) + message(data));
}

OnnxWriter& OnnxWriter::integers(const std::string& name, const Dims& values) {
  return add(5,
             number(1, std::ssize(values)) + number(2, 7) + nested(8, name) + numbers(7, values));
}

OnnxWriter& OnnxWriter::external(const std::string& name, const Dims& dims,
                                 const std::map<std::string, std::string>& entries) {
  std::string tensor = numbers(1, dims) + number(2, 1) + nested(8, name) + number(14, 1);
  for (const auto& [key, value] : entries) tensor += nested(13, nested(1, key) + nested(2, value));
  return add(5, tensor);
}

OnnxWriter& OnnxWriter::node(const std::string& op_type, const Names& inputs,
                             const std::string& output, const Attributes& attributes) {
  const Overloaded encode{
      [](int value) { return number(3, value); },
      [](float value) { return message([&](pbf_writer& out) { out.add_float(2, value); }); },
      [](const std::string& value) { return nested(4, value); },
      [](const Dims& values) { return numbers(8, values); }};
  std::string node = nested(2, output) + nested(4, op_type);
  for (const std::string& name : inputs) node += nested(1, name);
  for (const auto& [name, value] : attributes) {
    node += nested(5, nested(1, name) + std::visit(encode, value));
  }
  return add(1, node);
}

OnnxWriter& OnnxWriter::output(const std::string& name) { return add(12, nested(1, name)); }

std::string OnnxWriter::bytes() const {
  return number(1, 8) + nested(7, graph_) + nested(8, number(2, opset_));
}

Model OnnxWriter::load() const {
  const std::string file = bytes();
  return Model::from_bytes(file.data(), file.size());
}

}  // namespace denserun::testing

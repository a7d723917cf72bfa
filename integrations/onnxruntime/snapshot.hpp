#pragma once

// What the plugin needs to know of one of ONNX Runtime's graphs. It lasts no longer than that
// graph.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ort.hpp"

namespace denserun::ort {

using Dims = std::vector<std::int64_t>;  ///< Negative where a size is open.
using NodeId = std::size_t;              ///< A node's place in an order of execution.
using NodeIds = std::vector<NodeId>;     ///< Ascending.

inline bool is_open(std::int64_t size) { return size < 0; }

struct Value {
  std::string name;
  /// Undefined unless it is a tensor.
  ONNXTensorElementDataType type = ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
  std::optional<Dims> dims;
  bool is_constant = false;
  /// An initializer that a call may give another value.
  bool is_overridable = false;
  /// Computed from shapes and constants alone, as the importer does once, at load.
  bool follows_shapes = false;
  /// It is, or comes from, an input of the graph whose size is open.
  bool may_vary = false;
  bool is_graph_output = false;
  std::optional<NodeId> producer;
  NodeIds consumers;
  Ort::ConstValueInfo handle;
};

struct Node {
  std::string op_type;
  // Null for an optional one that is left out.
  std::vector<const Value*> inputs;
  std::vector<const Value*> outputs;
  /// Those whose outputs it reads, in its subgraphs too.
  std::vector<NodeId> producers;
  Ort::ConstNode handle;

  /// Such as `Gemm "fc1"`.
  [[nodiscard]] std::string describe() const;
};

template <class Result>
Result attribute_or(const Node& node, const char* name, Result otherwise) {
  Ort::ConstOpAttr attribute;
  if (!node.handle.GetAttributeByName(name, attribute).IsOK() || attribute == nullptr)
    return otherwise;
  if constexpr (std::is_arithmetic_v<Result> || std::is_same_v<Result, std::string>) {
    check(attribute.GetValue(otherwise));
  } else {
    check(attribute.GetValueArray(otherwise));
  }
  return otherwise;
}

class Snapshot {
 public:
  explicit Snapshot(Ort::ConstGraph graph);
  Snapshot(const Snapshot&) = delete;
  Snapshot& operator=(const Snapshot&) = delete;
  ~Snapshot() = default;

  [[nodiscard]] const std::vector<Node>& nodes() const { return nodes_; }
  [[nodiscard]] const std::vector<Ort::OperatorSet>& opsets() const { return opsets_; }

 private:
  void add(Ort::ConstNode handle);
  Value& find(Ort::ConstValueInfo handle);
  void infer_width_from_weights(const Node& node);

  std::vector<Ort::OperatorSet> opsets_;
  std::map<std::string, Value> values_;
  std::vector<Node> nodes_;
};

/// What a set of nodes exchanges with the rest of the graph.
struct Boundary {
  Boundary(const Snapshot& graph, const NodeIds& nodes);

  std::vector<const Value*> inputs;
  std::vector<const Value*> constants;
  std::vector<const Value*> outputs;
};

}  // namespace denserun::ort

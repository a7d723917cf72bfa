#pragma once

#include "import/onnx_node.hpp"

namespace denserun::onnx {

/// Adds what a node computes to the graph, and returns the node's output.
using Translator = Symbol (*)(const NodeContext& context);

/// Null if the operator is not supported.
Translator find_translator(const NodeProto& node);

}  // namespace denserun::onnx

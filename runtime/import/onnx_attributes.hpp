#pragma once

#include "import/onnx_node.hpp"

namespace denserun::onnx {

/// Throws Error (kUnsupportedModel) for an attribute that the node's translation has not read,
/// unless it is known to change nothing.
void require_attributes_read(const NodeContext& node);

}  // namespace denserun::onnx

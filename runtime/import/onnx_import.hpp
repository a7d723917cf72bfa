#pragma once

#include <string_view>

#include "import/onnx_constant.hpp"
#include "model/graph.hpp"

namespace denserun {

/// The fused graph of an ONNX file. Throws Error (kBadModel or kUnsupportedModel), naming the node.
Graph import_onnx(std::string_view bytes, const onnx::ModelFolder& folder);

}  // namespace denserun

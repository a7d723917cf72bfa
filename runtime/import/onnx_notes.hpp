#pragma once

#include <string>
#include <vector>

#include "import/onnx_proto.hpp"
#include "model/graph.hpp"

namespace denserun::onnx {

/// Says where `graph` keeps fewer digits than `model` does, or lays out its rows otherwise.
void add_notes(const ModelProto& model, const Graph& graph, std::vector<std::string>& notes);

}  // namespace denserun::onnx

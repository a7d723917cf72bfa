#pragma once

#include <string>

#include "snapshot.hpp"

namespace denserun::ort {

/// Those nodes as an ONNX file of their own, for the library's importer. Throws Error.
std::string to_onnx(const Snapshot& graph, const NodeIds& nodes, const Boundary& boundary);

}  // namespace denserun::ort

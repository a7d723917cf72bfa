#pragma once

// What can be said of nodes without asking the importer.

#include <optional>
#include <string>

#include "snapshot.hpp"

namespace denserun::ort {

/// Why ONNX Runtime should keep the node, whether or not the importer would take it.
std::optional<std::string> objection_to(const Node& node);

/// How many weights its dense, recurrent and convolutional layers have.
std::size_t count_weights(const Snapshot& graph, const NodeIds& nodes);

}  // namespace denserun::ort

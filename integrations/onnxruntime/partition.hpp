#pragma once

#include <map>
#include <string>
#include <vector>

#include "part.hpp"

namespace denserun::ort {

struct Partition {
  struct Claim {
    NodeIds nodes;
    Part part;
  };

  /// Each can become one node, and the graph still has no cycle.
  std::vector<Claim> claims;
  /// The other nodes, and why each is left to ONNX Runtime.
  std::map<NodeId, std::string> left;
};

/// Finds large connected parts that the importer takes, each with `min_weights` weights or more.
Partition partition(const Snapshot& graph, std::size_t min_weights);

}  // namespace denserun::ort

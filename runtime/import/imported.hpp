#pragma once

#include <string>
#include <vector>

#include "model/graph.hpp"

namespace denserun {

/// What an importer makes of a file.
struct Imported {
  Graph graph;
  std::vector<std::string> notes;  ///< See Model::notes.
};

}  // namespace denserun

#pragma once

#include <vector>

#include "denserun/model.hpp"
#include "onnx_export.hpp"

namespace denserun::ort {

/// Some nodes of a graph as a model, and what it takes to give its outputs ONNX's shapes.
struct Part {
  struct Output {
    /// A single open size is whatever holds the rows. Several are those of the axes that count
    /// rows.
    Dims dims;
    /// The inputs that it depends on. One of a single row stretches to the others', as in NumPy.
    std::vector<std::size_t> sources;
  };

  struct Fingerprint {
    std::string name;
    std::uint64_t hash;
  };

  OnnxSource source;
  Model model;
  std::vector<Fingerprint> constants = {};  ///< Those that the model was made with.
  // In the model's order.
  std::vector<std::size_t> input_ranks = {};
  std::vector<Output> outputs = {};
};

/// Throws Error if the nodes are not row-wise, or the shape of an output would be in doubt.
Part import_part(const Snapshot& graph, const NodeIds& nodes);

}  // namespace denserun::ort

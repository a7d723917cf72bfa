#pragma once

#include <string>
#include <vector>

#include "denserun/model.hpp"
#include "snapshot.hpp"

namespace denserun::ort {

struct Constant {
  std::string name;
  Ort::ConstValue value;

  [[nodiscard]] std::uint64_t hash() const;
};

/// Some nodes as an ONNX file of their own, but for their constants. Its functions throw Error.
class OnnxSource {
 public:
  OnnxSource(const Snapshot& graph, const NodeIds& nodes, const Boundary& boundary);

  [[nodiscard]] Model import(const std::vector<Constant>& constants) const;

 private:
  std::string graph_;
  std::vector<Ort::OperatorSet> opsets_;
};

}  // namespace denserun::ort

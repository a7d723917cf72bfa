#pragma once

#include <memory>
#include <vector>

#include "denserun/runtime.hpp"
#include "part.hpp"

namespace denserun::ort {

/// Runs the node that ONNX Runtime has made of a part. Safe from many threads.
class Kernel final : public OrtNodeComputeInfo {
 public:
  Kernel(Part part, Ort::ConstNode fused, std::shared_ptr<const Runtime> runtime,
         const std::string& name);

 private:
  void compute(Ort::KernelContext context) const;

  const Part part_;
  // For each of the model's inputs and outputs, its place among the node's.
  const std::vector<std::size_t> input_places_;
  const std::vector<std::size_t> output_places_;
  const std::shared_ptr<const Runtime> runtime_;
  const Session session_;
};

}  // namespace denserun::ort

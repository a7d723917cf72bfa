#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "denserun/runtime.hpp"
#include "partition.hpp"

namespace denserun::ort {

/// The execution provider of one of ONNX Runtime's sessions.
class Provider final : public OrtEp {
 public:
  using GetRuntime = std::function<std::shared_ptr<const Runtime>(const Policy&)>;

  /// Throws Error for a bad option or policy.
  Provider(const OrtSessionOptions* session_options, const OrtLogger* logger,
           GetRuntime get_runtime);

 private:
  void claim(Ort::ConstGraph graph, OrtEpGraphSupportInfo* claims);
  void explain(const Snapshot& graph, const Partition& chosen) const;
  void compile(const OrtNode* const* fused, std::size_t count, OrtNodeComputeInfo** kernels);

  const OrtLogger* logger_;
  GetRuntime get_runtime_;
  Policy policy_;
  std::string name_;
  std::size_t min_weights_ = 1;
  bool has_chosen_ = false;
  /// What has been claimed and not yet compiled, by the name of its first output.
  std::map<std::string, Part> parts_;
};

}  // namespace denserun::ort

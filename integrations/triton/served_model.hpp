#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "configuration.hpp"
#include "metrics.hpp"

namespace denserun::triton {

/// What an instance runs its batches with.
struct Placement {
  Model model;
  const Ports& ports;
  std::shared_ptr<const Runtime> runtime;
  Session session;
  ModelMetrics metrics;
};

/// One version of a model. Safe from many threads.
class ServedModel {
 public:
  /// Loads it, and completes its configuration. Throws Error.
  explicit ServedModel(ModelHandle* handle) : ServedModel(handle, Configuration(handle)) {}

  /// Instances that Triton puts in the same place get the same one. It lasts as long as this does.
  Placement& place(InstanceKind kind, int device);

 private:
  ServedModel(ModelHandle* handle, Configuration configuration);

  const std::string name_;
  const std::string version_;
  const Policy policy_;
  const Model model_;
  const Ports ports_;
  std::mutex mutex_;
  std::map<const Runtime*, Placement> placements_;
};

}  // namespace denserun::triton

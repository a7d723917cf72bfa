#pragma once

#include "backend/backend.hpp"
#include "testing/networks.hpp"

namespace denserun::testing {

/// The CUDA backend on this thread, with no scheduler. Its GPU is whichever the process finds.
class BareGpu final : public BackendObserver {
 public:
  BareGpu();

  /// In place of the graph before.
  void load(const Graph& graph);
  /// REQUIRES: the rows' graph is loaded.
  std::optional<Fault> try_run(Rows& rows, bool avoid_gemv = false);
  /// Loads and runs, and fails the test on a fault.
  void run(Rows& rows, bool avoid_gemv);

  [[nodiscard]] std::string name() const { return std::string(facts_.name.view()); }

 private:
  void entering(Call /*call*/) override {}
  void learned(const DeviceFacts& facts) override { facts_ = facts; }

  DeviceFacts facts_;
  std::unique_ptr<Backend> backend_;
};

}  // namespace denserun::testing

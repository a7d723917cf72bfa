#pragma once

#include "backend/backend.hpp"
#include "testing/fenced.hpp"
#include "testing/networks.hpp"

namespace denserun::testing {

/// The CUDA backend on this thread, with no scheduler. Its GPU is whichever the process finds.
class BareGpu final : public BackendObserver {
 public:
  BareGpu();

  /// For the jobs from now on, in place of the plain path.
  void use(FastPath fast_path) { fast_path_ = fast_path; }

  /// In place of the graph before.
  void load(const Graph& graph);
  /// REQUIRES: the rows' graph is loaded.
  std::optional<Fault> try_run(Rows& rows, bool avoid_gemv = false);
  /// Loads and runs, and throws on a fault.
  void run(Rows& rows, bool avoid_gemv);

  [[nodiscard]] const DeviceFacts& facts() const { return facts_; }
  [[nodiscard]] std::string name() const { return std::string(facts_.name.view()); }

 private:
  void entering(Call /*call*/) override {}
  void learned(const DeviceFacts& facts) override { facts_ = facts; }

  FastPath fast_path_;
  DeviceFacts facts_;
  Fenced staging_{Floats(std::size_t{1} << 20)};
  std::unique_ptr<Backend> backend_;
};

}  // namespace denserun::testing

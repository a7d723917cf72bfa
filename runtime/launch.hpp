#pragma once

#include <memory>

#include "cuda/options.hpp"
#include "supervisor/engine.hpp"

namespace denserun {

/// Launches CUDA backends in the isolation that the policy asks for.
class CudaLauncher {
 public:
  /// Its backends fake the failure `drill`, if there is one.
  explicit CudaLauncher(std::optional<Failure> drill = {}) : drill_(drill) {}

  /// Throws the reason if it cannot. Under "auto", a missing or mismatched worker is logged once,
  /// and backends get a thread until the policy names another worker or isolation.
  Connection operator()(const Settings& settings, const Cure& cure, Log& log, Patience patience);

  /// Launches a worker, whatever the policy's isolation.
  static Connection in_worker(const Settings& settings, const CudaOptions& options,
                              Environment environment, Patience patience);

 private:
  class PrivateFolder;

  Environment environment_for(const Cure& cure);

  std::optional<Failure> drill_;
  Environment environment_ = Environment::current();
  std::shared_ptr<PrivateFolder> jit_cache_;
  bool has_had_worker_ = false;
  std::optional<std::string> unusable_worker_path_;  // As the policy gave it.
};

/// An engine's connections to real time and real CUDA.
Engine::Wiring real_wiring(Settings settings, std::optional<Failure> drill = {});

/// The same for a short trial, which logs nothing, writes no status file and makes no second probe.
Engine::Wiring trial_wiring(Settings settings, std::optional<Failure> drill = {});

}  // namespace denserun

#pragma once

#include "isolation/connection.hpp"
#include "policy/settings.hpp"
#include "telemetry/log.hpp"

namespace denserun {

/// Launches CUDA backends in the isolation that the policy asks for.
class CudaLauncher {
 public:
  /// Throws the reason if it cannot. Under "auto", a missing or mismatched worker is logged once,
  /// and this and every later backend get a thread.
  Connection operator()(const Settings& settings, Log& log, Patience patience);

 private:
  Environment environment_ = Environment::current();
  bool has_had_worker_ = false;
  bool uses_threads_ = false;
};

}  // namespace denserun

#pragma once

#include <string>
#include <vector>

#include "backend/device_facts.hpp"
#include "policy/settings.hpp"
#include "support/environment.hpp"

namespace denserun {

/// A change that only a worker sees, and that may let it start. The default changes nothing.
struct Cure {
  std::string description;
  std::string cublas_folder;
  bool private_jit_cache = false;
};

/// The cures worth trying for a start that failed with this cause, in order.
std::vector<Cure> cures_for(const std::string& cause, const DeviceFacts& device,
                            const Settings& settings, const Environment& environment);

}  // namespace denserun

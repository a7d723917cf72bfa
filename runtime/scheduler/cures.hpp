#pragma once

#include <string>
#include <vector>

#include "diagnosis/diagnose.hpp"
#include "policy/settings.hpp"
#include "support/environment.hpp"

namespace denserun {

/// A change that only a worker sees, and that may let it start. The default changes nothing.
struct Cure {
  std::string description;
  std::string cublas_folder;
  bool private_jit_cache = false;
  std::string driver_folder;
  bool shows_only_own_card = false;
};

/// The cures worth trying for a start that failed with this diagnosis, in order.
std::vector<Cure> cures_for(const Diagnosis& diagnosis, const Settings& settings,
                            const Environment& environment);

}  // namespace denserun

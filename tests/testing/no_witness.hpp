#pragma once

#include "backend/backend.hpp"

namespace denserun::testing {

/// For a backend whose progress nobody follows.
struct NoWitness final : Witness {
  void entering(Call /*call*/) override {}
  void learned(const DeviceFacts& /*facts*/) override {}
};

}  // namespace denserun::testing

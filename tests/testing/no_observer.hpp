#pragma once

#include "backend/backend.hpp"

namespace denserun::testing {

/// For a backend whose progress nobody follows.
struct NoObserver final : BackendObserver {
  void entering(Call /*call*/) override {}
  void learned(const DeviceFacts& /*facts*/) override {}
};

}  // namespace denserun::testing

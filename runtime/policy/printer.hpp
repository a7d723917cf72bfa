#pragma once

#include <string>

#include "policy/settings.hpp"

namespace denserun {

/// TOML that reads back as the same settings.
std::string print_policy(const Settings& settings);

/// A hash of that text.
std::string policy_hash(const Settings& settings);

}  // namespace denserun

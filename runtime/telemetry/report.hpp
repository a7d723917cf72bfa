#pragma once

#include <chrono>
#include <string>

#include "denserun/health.hpp"

namespace denserun {

/// The report, with a promise that it is written again within `heartbeat`.
std::string status_json(const Health& health, std::chrono::milliseconds heartbeat);

}  // namespace denserun

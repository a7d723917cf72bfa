#pragma once

#include <memory>
#include <span>

#include "scheduler/device.hpp"

namespace denserun {

/// All of a runtime's health but its counters and its policy's hash. `will_start` says that it has
/// had no session yet, and that the first will want a GPU.
Health summarize_health(std::span<const std::shared_ptr<ServedModel>> models,
                        std::span<const Device::Snapshot> devices, const IncidentLog& incidents,
                        bool will_start);

/// The same for a child that inherited the runtime.
Health health_of_fork();

}  // namespace denserun

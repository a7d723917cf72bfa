#pragma once

#include <functional>
#include <string>

#include "backend/gpu_readings.hpp"

namespace denserun {

/// Asks the NVML in `library` about the GPU at `pci_address`, or about the only GPU if that is
/// empty. NVML can hang or crash, so this is for a process of its own, and `tell` hears after each
/// answer.
void read_nvml(const std::string& library, const std::string& pci_address,
               const std::function<void(const GpuReadings&)>& tell);

}  // namespace denserun

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "backend/device_facts.hpp"
#include "backend/fault.hpp"
#include "denserun/health.hpp"
#include "diagnosis/host_facts.hpp"

namespace denserun {

/// All that is known of a failure.
struct Case {
  const Fault& fault;
  const DeviceFacts& device;
  const HostFacts& host;
};

/// The fault's own facts, and then those of `names` (separated by spaces) that are known.
/// Throws std::logic_error for a name that evidence.cpp lacks.
std::vector<Fact> list_evidence(const Case& facts, std::string_view names);

/// Replaces each {name} in `text` with that fact.
std::string fill_in(std::string_view text, const Case& facts);

/// The driver release in the name of the libcuda file that was loaded, such as "535.104.05".
std::string libcuda_release(const DeviceFacts& device);

}  // namespace denserun

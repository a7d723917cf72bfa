#pragma once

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

/// Groups of facts that a rule can show, to be combined with `|`. The fault's own facts are always
/// shown.
enum Show : unsigned {
  kShowNothingMore = 0,
  kShowDriver = 1,
  kShowLibrary = 2,
  kShowMemory = 4,
  kShowJitCache = 8,
  kShowHardware = 16,
};

/// Leaves out the facts that are not known.
std::vector<Fact> list_evidence(const Case& facts, unsigned show);

}  // namespace denserun

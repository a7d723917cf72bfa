#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "backend/device_facts.hpp"
#include "backend/fault.hpp"
#include "denserun/health.hpp"
#include "diagnosis/host_facts.hpp"
#include "diagnosis/known_issue.hpp"

namespace denserun {

/// The cause of a Fault that `is_only_slow`.
inline constexpr const char* kSlowCause = "gpu_slow";

struct Diagnosis {
  std::string cause;
  std::string explanation;
  std::vector<Fact> evidence;
  std::string advice;
  /// Only an operator can change it, so there is no point in trying again at once.
  bool lasting = false;
};

/// Names the cause that the evidence supports, or "unknown". Other causes that fit too are listed
/// in the evidence as "also_possible". Pure.
Diagnosis diagnose(const Fault& fault, const DeviceFacts& device, const HostFacts& host,
                   std::span<const KnownIssue> known_issues);

/// The diagnosis of a known issue, whether it has struck or is being avoided.
Diagnosis diagnose(const KnownIssue& issue, const DeviceFacts& device);

/// Every cause that the rules can name, known issues aside.
std::vector<std::string_view> built_in_causes();

}  // namespace denserun

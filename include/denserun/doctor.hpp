#pragma once

#include <string>
#include <vector>

#include "denserun/export.hpp"
#include "denserun/health.hpp"
#include "denserun/policy.hpp"

namespace denserun {

/// Whether this box can use its GPU, and if not, why.
struct DENSERUN_API Checkup {
  struct Check {
    enum class Result { kPass, kWarning, kFail, kSkipped };
    std::string name;  ///< Such as "driver". Later versions add checks.
    Result result = Result::kSkipped;
    std::string detail;
    int device = 0;  ///< The number of the GPU that was checked.
  };

  /// A cuBLAS that is installed, whether or not it is used.
  struct Library {
    std::string path;
    std::string version;  ///< Empty if it does not load.
    std::string problem;  ///< Why it cannot be used. Empty if it can.
    std::vector<std::string> known_issues;
  };

  std::vector<Check> checks;
  std::vector<Library> libraries;
  Health health;
  bool found_trouble = false;
  std::string verdict;
  std::string fix;  ///< Empty if there is nothing to do.
  std::vector<Fact>
      facts;  ///< All that is known of the box and its first GPU, whether or not it matters.

  /// The health report, with all of the above added.
  [[nodiscard]] std::string to_json() const;
};

DENSERUN_API const char* to_string(Checkup::Check::Result result) noexcept;

/// Starts each GPU that the policy names, whatever its mode, and tests it. It always uses a worker,
/// so it survives a driver that hangs or crashes. It takes seconds, and logs nothing.
DENSERUN_API Checkup doctor(const Policy& policy = {});

/// JSON for a support ticket: the checkup, the policy, its status file and journal, the driver's
/// lines in the kernel's log, and the environment variables that diagnosis reads. It holds nothing
/// of any model but its name and hash.
DENSERUN_API std::string support_bundle(const Checkup& checkup, const Policy& policy);

}  // namespace denserun

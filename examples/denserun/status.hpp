#pragma once

// `denserun status`: what running services say of themselves in their status files.

#include <string>
#include <vector>

namespace denserun::cli {

enum class StatusFormat { kTable, kJson, kPrometheus };

/// From best to worst. A service that is still starting counts as healthy.
enum class Condition { kHealthy, kDegraded, kFailed, kStale };

/// Prints the files, and returns the worst condition among them.
Condition print_status(const std::vector<std::string>& files, StatusFormat format);

}  // namespace denserun::cli

#pragma once

// `denserun status`: what running services say of themselves in their status files.

#include <string>
#include <vector>

namespace denserun::cli {

enum class StatusFormat { kTable, kJson, kPrometheus };

/// From best to worst, numbered as the exit status is. A service that is still starting counts as
/// healthy.
enum class Condition { kHealthy, kDegraded, kUnreadable, kFailed, kStale };

/// Prints the files, and returns the worst condition among them. A bad one is reported, and does
/// not hide the others.
Condition print_status(const std::vector<std::string>& files, StatusFormat format);

}  // namespace denserun::cli

#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>

#include "denserun/health.hpp"

namespace denserun::cli {

/// What a service wrote about itself.
struct StatusFile {
  /// Throws Error if `text` is no status file. Keys that were added after the first
  /// release may be missing.
  static StatusFile parse(const std::string& path, const std::string& text);

  nlohmann::ordered_json report;
  Health health;  ///< As much of the report as the table and the metrics show.
  std::int64_t age_seconds = 0;
  bool is_stale = false;
};

}  // namespace denserun::cli

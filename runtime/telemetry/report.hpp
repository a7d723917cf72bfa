#pragma once

#include <chrono>
#include <string>

#include "denserun/health.hpp"

namespace denserun {

/// The report, with a promise that it is written again within `heartbeat`, and where its history
/// is.
std::string status_json(const Health& health, std::chrono::milliseconds heartbeat,
                        const std::string& journal_file);

/// One line, with no ending. `about` may be null.
std::string log_json(LogLevel level, std::string_view message, const Incident* about);

/// The incident as the report has it, on one line.
std::string incident_json(const Incident& incident);

}  // namespace denserun

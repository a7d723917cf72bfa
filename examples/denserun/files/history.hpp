#pragma once

#include <string>

#include "support/journal.hpp"

namespace denserun::cli {

/// One row for each kind of incident in a journal, the latest last, with its advice.
std::string describe_history(const std::string& path, const Journal& journal);

}  // namespace denserun::cli

#pragma once

#include <string>
#include <string_view>

#include "denserun/health.hpp"

namespace denserun {

/// What failed, why, the evidence, what was done about `model` and what the operator should do, on
/// a line each. `foreseen` is for a known issue that was avoided before it could strike.
std::string narrate(const Incident& incident, std::string_view model, bool foreseen,
                    bool names_device = false);

/// The same for what a second look has found.
std::string narrate_revision(const Incident& incident, bool names_device);

}  // namespace denserun

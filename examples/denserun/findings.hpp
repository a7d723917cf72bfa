#pragma once

// The doctor's and the drill's findings, for people.

#include <string>

#include "denserun/doctor.hpp"
#include "denserun/drill.hpp"

namespace denserun::cli {

std::string describe(const Checkup& checkup, bool in_colour);
std::string describe(const Drill& drill);

}  // namespace denserun::cli

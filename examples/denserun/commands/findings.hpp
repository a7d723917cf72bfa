#pragma once

// The findings of the doctor, the drill and `explain`, for people.

#include <string>

#include "denserun/doctor.hpp"
#include "denserun/drill.hpp"
#include "denserun/explain.hpp"

namespace denserun::cli {

std::string describe(const Checkup& checkup, bool in_colour);
std::string describe(const Drill& drill);
std::string describe(const Explanation& explanation, std::size_t lines_read);

}  // namespace denserun::cli

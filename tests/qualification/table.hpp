#pragma once

// The short form of the record, in Markdown.

#include "qualification/step.hpp"

namespace denserun::qualification {

/// Names the GPU, and begins the table of steps.
std::string heading(const Json& record);
std::string row_for(const Step& step, const Finding& finding);

/// All the steps' times side by side. Empty if there are none.
std::string speed_table(const Json& record);

}  // namespace denserun::qualification

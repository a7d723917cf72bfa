#pragma once

#include "denserun/export.hpp"

namespace denserun {

/// The library's version, as "MAJOR.MINOR.PATCH".
DENSERUN_API const char* version() noexcept;

}  // namespace denserun

#pragma once

// A CUDA call that overlaps the libraries' exit handlers can crash the host; CUDA 10.2 always does.
// A backend on one of the host's threads is therefore stopped by an exit handler that runs first.

#include "backend/backend.hpp"

namespace denserun {

/// Makes backends that enter no further call once the process has begun to exit, and are leaked
/// then.
BackendFactory stop_at_exit(BackendFactory make_backend);

bool process_is_exiting();

}  // namespace denserun

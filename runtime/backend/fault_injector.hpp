#pragma once

#include "backend/backend.hpp"

namespace denserun {

/// Makes backends that pass a model's self-test and then fake `failure` for good, without
/// troubling the GPU. A faked lack of memory spares a quarter of the first batch, and a faked crash
/// kills the process, so that one is only for a worker.
BackendFactory inject_failure(Failure failure, BackendFactory make_backend);

}  // namespace denserun

#pragma once

#include "backend/backend.hpp"
#include "isolation/channel.hpp"
#include "isolation/shared_memory.hpp"

namespace denserun {

/// The far side of an IsolatedBackend, on a thread or in a worker: makes a backend and answers
/// requests with it, until the channel ends or the backend is of no further use.
void serve(const Channel& channel, const SharedMemory& memory, const BackendFactory& make_backend);

}  // namespace denserun

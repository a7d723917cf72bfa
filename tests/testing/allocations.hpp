#pragma once

#include <cstdint>

namespace denserun::testing {

/// Calls of operator new by the calling thread so far.
std::uint64_t allocations_by_this_thread();

/// Blocks from operator new that have not been deleted, in the whole process.
std::int64_t live_allocations();

}  // namespace denserun::testing

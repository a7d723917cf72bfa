#pragma once

#include <cstdint>

namespace denserun::testing {

/// Calls of operator new by the calling thread so far.
std::uint64_t allocations_by_this_thread();

/// Makes the calling thread's `nth` allocation from now throw, or none for zero. Returns how many
/// were left of the previous count.
std::uint64_t fail_allocation(std::uint64_t nth);

/// Blocks from operator new that have not been deleted, in the whole process.
std::int64_t live_allocations();

}  // namespace denserun::testing

#pragma once

// The processes on a box share each GPU's memory.

#include <cstdint>

namespace cudasim {

/// Of the calling thread's GPU.
std::uint64_t free_bytes();

/// Lets other processes see how much this one has now.
void publish_holding();

}  // namespace cudasim

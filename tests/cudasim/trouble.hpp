#pragma once

// Decides when faults fire, and counts them.

#include <cstdint>
#include <string_view>

#include "box.hpp"

namespace cudasim {

/// Counts a fault and returns true, unless the box has healed or this GPU is spared.
bool fire();

/// The next number of the box's seeded sequence.
std::uint64_t roll();

/// Whether chaos strikes now. It counts as fired.
bool chaos_strikes();

// Hangs, crashes and exits happen inside these two. Any other trouble is returned, for the caller
// to act out. Call them without the GPU's mutex.
Trouble meet_trouble_at(std::string_view function);
Trouble meet_trouble_in_product(std::uint64_t rows_before, std::uint64_t rows);

}  // namespace cudasim

#pragma once

#include <cstdint>
#include <variant>
#include <vector>

#include "denserun/model.hpp"
#include "support/wide_number.hpp"

namespace denserun {

/// Rows in one of the types that a session takes.
using InputValues =
    std::variant<std::vector<float>, std::vector<std::int64_t>, std::vector<double>>;

/// `numbers` in the input's exact type. Integers go as doubles if there is a NaN or a fraction
/// among them. Throws Error (kInvalidArgument) if that would cost digits, or one is beyond int64.
InputValues as_input(const std::vector<WideNumber>& numbers, const TensorSpec& spec);

}  // namespace denserun

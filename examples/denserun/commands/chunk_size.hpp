#pragma once

#include <cstddef>
#include <string>

#include "denserun/model.hpp"
#include "denserun/policy.hpp"

namespace denserun::cli {

/// How many rows to read and run at a time: 8 MiB of inputs and outputs. Where the policy of the
/// session asks for larger calls, by max_batch_rows above the built-in value or by min_rows, it
/// gets them, up to 1 GiB.
std::size_t rows_per_chunk(const Model& model, const Policy& policy, const std::string& session);

}  // namespace denserun::cli

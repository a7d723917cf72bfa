#pragma once

#include "denserun/runtime.hpp"
#include "model/batch.hpp"
#include "scheduler/engine.hpp"

namespace denserun {

/// Answers one call, chunk by chunk, each on the processor that choose_route() names. It throws
/// Error if the policy forbids the CPU and no GPU answers.
Outcome answer(Engine& engine, ServedModel& model, const Batch& batch, Deadline deadline);

}  // namespace denserun

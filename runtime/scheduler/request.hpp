#pragma once

#include "denserun/runtime.hpp"
#include "model/batch.hpp"
#include "scheduler/engine.hpp"

namespace denserun {

/// Answers one call for the model's core, chunk by chunk, each on the processor that choose_route()
/// names. It throws Error if the policy forbids the CPU and no GPU answers.
Outcome answer(Engine& engine, ServedModel& model, const Batch& batch, Deadline deadline);

/// The same for a caller's own views, which go through the model's intake. It also throws Error
/// (kInvalidArgument) if they do not fit the model, or have a value that it cannot keep exact.
Outcome answer_call(Engine& engine, ServedModel& model, std::span<const InputView> inputs,
                    std::span<const OutputView> outputs, Deadline deadline);

}  // namespace denserun

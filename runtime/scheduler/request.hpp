#pragma once

#include "denserun/runtime.hpp"
#include "scheduler/engine.hpp"

namespace denserun {

/// Answers one call, chunk by chunk, each on the processor that choose_route() names. It throws as
/// Session::run() says.
Outcome answer(Engine& engine, ServedModel& model, std::span<const InputView> inputs,
               std::span<const OutputView> outputs, Deadline deadline);

}  // namespace denserun

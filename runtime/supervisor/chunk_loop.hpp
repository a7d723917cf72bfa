#pragma once

#include <memory>

#include "denserun/runtime.hpp"
#include "model/batch.hpp"
#include "supervisor/engine.hpp"

namespace denserun {

/// Answers one call: chunks on the GPU for as long as the model's rows are routed there, and the
/// rest on the CPU. Throws Error where the policy forbids the CPU.
Outcome answer(Engine& engine, const std::shared_ptr<ServedModel>& model, const Batch& batch,
               Deadline deadline);

}  // namespace denserun

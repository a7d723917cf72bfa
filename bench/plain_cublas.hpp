#pragma once

#include "contender.hpp"

namespace denserun::bench {

/// The loop that one would write by hand, on the caller's thread and memory: copy the input in,
/// call cuBLAS and one kernel for each layer, copy the output out, and wait. The weights stay on
/// the GPU. Refers to both arguments.
Contender plain_cublas(const Workload& workload, Floats& output);

}  // namespace denserun::bench

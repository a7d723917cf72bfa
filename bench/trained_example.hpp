#pragma once

#include "workloads.hpp"

namespace denserun::bench {

/// The network of examples/models on the first `rows` of the 1,000 Fashion-MNIST images in
/// tests/data.
Workload trained_example(std::size_t rows);

}  // namespace denserun::bench

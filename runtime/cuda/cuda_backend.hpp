#pragma once

#include "backend/backend.hpp"
#include "cuda/options.hpp"

namespace denserun {

/// Makes backends that run on an NVIDIA GPU. No CUDA library is opened before start().
BackendFactory cuda_backend_factory(const CudaOptions& options);

}  // namespace denserun

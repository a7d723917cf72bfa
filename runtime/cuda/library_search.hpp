#pragma once

// Finds NVIDIA's libraries. Both functions throw StepFailed with the loader's reason.

#include <string>
#include <vector>

#include "backend/device_facts.hpp"
#include "cuda/shared_library.hpp"

namespace denserun::cuda {

SharedLibrary open_driver();

/// A cudart and a cuBLAS of one major version.
struct Toolkit {
  SharedLibrary cudart;
  SharedLibrary cublas;
};

/// Opens the toolkit that the host has already loaded, or else the newest that suits the driver and
/// the GPU in `facts`. If `folders` is not empty, nothing else is searched. If only an unsuitable
/// toolkit is there, `facts` learns of it.
Toolkit open_toolkit(const std::vector<std::string>& folders, DeviceFacts& facts);

}  // namespace denserun::cuda

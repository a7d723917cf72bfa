#pragma once

// Finds NVIDIA's libraries. The functions throw StepFailed with the loader's reason.

#include <string>
#include <vector>

#include "backend/device_facts.hpp"
#include "cuda/api.hpp"
#include "cuda/options.hpp"

namespace denserun::cuda {

SharedLibrary open_driver();

/// A cudart and a cuBLAS of one major version.
struct Toolkit {
  SharedLibrary cudart;
  SharedLibrary cublas;
};

/// Opens the toolkit that the host has already loaded, or else one from its packages, or else the
/// newest; provided that it suits the driver and the GPU in `facts`. If only an unsuitable toolkit
/// is there, `facts` learns of it.
Toolkit open_toolkit(const CudaOptions& options, DeviceFacts& facts);

/// Opens one library from one folder, after its `companion` from the same folder, if it has one.
SharedLibrary open_in(const std::string& folder, const std::string& soname,
                      const std::string& companion = "");

/// Tells `facts` the library's version, its file and its cuBLASLt.
void identify_cublas(const Cublas& cublas, DeviceFacts& facts);

}  // namespace denserun::cuda

#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace denserun {

/// The part of the policy that the CUDA backend needs.
struct CudaOptions {
  int device = 0;
  std::size_t memory_limit = 0;  ///< For weights and scratch together.
  /// Refuse a cuBLAS that predates the GPU, before it can stall.
  bool refuse_old_library = true;
  std::vector<std::string> library_dirs;
};

/// The options as the worker's command line, and back. Throws std::logic_error on a bad one.
std::vector<std::string> to_arguments(const CudaOptions& options);
CudaOptions from_arguments(const std::vector<std::string>& arguments);

}  // namespace denserun

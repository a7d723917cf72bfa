// What the stand-in for libcublas has from CUDA 11.

#include "exports.hpp"
#include "gpu.hpp"

using namespace cudasim;

int cublasSetWorkspace_v2(void* handle, void* workspace, std::size_t size) {
  return call({"cublasSetWorkspace_v2",
               Library::kCublas,
               Needs::kContext,
               {kBlasInvalidValue, kBlasNotInitialized}},
              [&] {
                require(reinterpret_cast<std::uintptr_t>(workspace) % 256 == 0,
                        "the workspace is misaligned");
                require(size >= 16384, "so small a workspace makes products fail");
                gpu().memory.at(workspace, size / sizeof(float));
                gpu().blas.at(handle).workspace = workspace;
                return 0;
              });
}

// The stand-in for libcublasLt, which the product only loads.

#include "box.hpp"
#include "exports.hpp"

std::size_t cublasLtGetVersion() {
  const auto [major, minor, patch] = cudasim::box().hardware.cublas_version;
  const int packed = major * 10000 + minor * 100 + patch;
  return static_cast<std::size_t>(packed);
}

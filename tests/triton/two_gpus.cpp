// Triton carries NVIDIA's own cudart, which cannot use the simulator's driver. Preloaded, this
// tells it of two GPUs, so that it will place instances on them.

#include <cstddef>
#include <cstring>

#pragma GCC visibility push(default)
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

int cudaGetDeviceCount(int* count) {
  *count = 2;
  return 0;
}

int cudaSetDevice(int /*device*/) { return 0; }

int cudaGetDevice(int* device) {
  *device = 0;
  return 0;
}

int cudaMemGetInfo(std::size_t* free, std::size_t* total) {
  *free = *total = std::size_t{1} << 30;
  return 0;
}

int cudaGetDeviceProperties_v2(void* properties, int /*device*/) {
  constexpr std::size_t kPlaceOfMajor = 360;  // In CUDA 12's cudaDeviceProp, before the minor.
  constexpr int kMajor = 8;
  std::memset(properties, 0, kPlaceOfMajor + 2 * sizeof(int));
  std::memcpy(static_cast<char*>(properties) + kPlaceOfMajor, &kMajor, sizeof kMajor);
  return 0;
}
}
// NOLINTEND(readability-identifier-naming)
#pragma GCC visibility pop

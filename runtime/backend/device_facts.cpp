#include "backend/device_facts.hpp"

#include <array>

#include "support/text.hpp"

namespace denserun {
namespace {

/// The first cuBLAS with code for each generation, newest first. Code for one GPU runs on later
/// ones of the same major capability.
struct Generation {
  int capability;
  CublasVersion first_cublas;
};

constexpr std::array kGenerations{
    Generation{120, {12, 8, 0}}, Generation{110, {13, 0, 0}}, Generation{100, {12, 8, 0}},
    Generation{90, {11, 11, 0}}, Generation{80, {11, 0, 0}},  Generation{75, {10, 0, 0}},
};

}  // namespace

bool library_predates_gpu(const DeviceFacts& facts) {
  if (facts.cublas_version.major == 0) return false;
  for (const auto& [capability, first_cublas] : kGenerations) {
    if (facts.capability >= capability) return facts.cublas_version < first_cublas;
  }
  return false;
}

bool library_dropped_gpu(int major, const DeviceFacts& facts) {
  return (major >= 13 && facts.capability < 75) || (major >= 12 && facts.capability < 50);
}

bool library_suits(int major, const DeviceFacts& facts) {
  return major <= facts.driver_version / 1000 && !library_dropped_gpu(major, facts);
}

std::string format_cuda_version(int packed) {
  return packed == 0 ? "" : cat(packed / 1000, '.', packed % 1000 / 10);
}

std::string format_capability(int capability) {
  return capability == 0 ? "" : cat(capability / 10, '.', capability % 10);
}

std::string format_cublas_version(const CublasVersion& version) {
  return version.major == 0 ? "" : cat(version.major, '.', version.minor, '.', version.patch);
}

}  // namespace denserun

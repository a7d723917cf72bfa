#pragma once

#include <cstddef>
#include <string>

#include "backend/device_facts.hpp"
#include "backend/fault.hpp"

namespace denserun {

/// A bug in a range of cuBLAS versions, and how to keep clear of it.
/// config/known_issues.toml explains the fields.
struct KnownIssue {
  std::string cause;
  std::string explanation;
  std::string advice;
  std::string source;
  Failure failure = Failure::kWrongResult;

  CublasVersion cublas_from;
  CublasVersion cublas_before;
  int capability_major = 0;  ///< Zero for any GPU.
  bool one_output_only = false;

  std::size_t max_batch_rows = 0;  ///< Zero for no limit.
  bool avoid_gemv = false;

  bool operator==(const KnownIssue&) const = default;

  [[nodiscard]] bool affects(const CublasVersion& version) const {
    return cublas_from <= version && version < cublas_before;
  }
  [[nodiscard]] bool affects(const DeviceFacts& device) const {
    return affects(device.cublas_version) &&
           (capability_major == 0 || capability_major == device.capability / 10);
  }
  /// Without one, an issue is only listed by the doctor.
  [[nodiscard]] bool has_workaround() const { return max_batch_rows != 0 || avoid_gemv; }
};

}  // namespace denserun

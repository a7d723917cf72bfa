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
  bool one_output_only = false;

  std::size_t max_batch_rows = 0;  ///< Zero for no limit.
  bool avoid_gemv = false;

  bool operator==(const KnownIssue&) const = default;

  [[nodiscard]] bool affects(const CublasVersion& version) const {
    return cublas_from <= version && version < cublas_before;
  }
};

}  // namespace denserun

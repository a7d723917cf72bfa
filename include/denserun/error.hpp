#pragma once

#include <stdexcept>
#include <string>

#include "denserun/export.hpp"

namespace denserun {

enum class ErrorCode {
  kInvalidArgument,    ///< The call itself is wrong: a size, a type, overlapping buffers.
  kIo,                 ///< A file could not be read or written.
  kBadModel,           ///< The model is damaged, inconsistent or of another format.
  kUnsupportedModel,   ///< The model is sound, but this version cannot run it.
  kBadPolicy,          ///< A policy has a syntax error, an unknown key or a bad value.
  kGpuUnavailable,     ///< The GPU cannot serve, and the policy forbids the CPU.
  kDeadlineExceeded,   ///< The GPU did not answer by the deadline, and the policy forbids the CPU.
  kResourceExhausted,  ///< The host ran out of memory or threads.
};

/// What denserun throws. `what()` names the file, the place and the cause.
class DENSERUN_API Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}

  [[nodiscard]] ErrorCode code() const noexcept { return code_; }

 private:
  ErrorCode code_;
};

}  // namespace denserun

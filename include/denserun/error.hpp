#pragma once

#include <cstddef>
#include <optional>
#include <stdexcept>
#include <string>

#include "denserun/export.hpp"

namespace denserun {

enum class ErrorCode {
  kInvalidArgument,    ///< The call is wrong: a size, overlapping buffers, a row with no answer.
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

  /// A kInvalidArgument for a row that has no answer. Its message counts rows from 1.
  Error(std::size_t row, const std::string& reason)
      : std::runtime_error("row " + std::to_string(row + 1) + ": " + reason),
        code_(ErrorCode::kInvalidArgument),
        row_(row) {}

  [[nodiscard]] ErrorCode code() const noexcept { return code_; }

  /// The index of the row that has no answer, if that is the error.
  [[nodiscard]] std::optional<std::size_t> row() const noexcept { return row_; }

  /// The same error, for a call that had `rows` more rows before it.
  [[nodiscard]] Error after_rows(std::size_t rows) const {
    const std::string message = what();
    return row_ ? Error(rows + *row_, message.substr(message.find(": ") + 2)) : *this;
  }

 private:
  ErrorCode code_;
  std::optional<std::size_t> row_;
};

}  // namespace denserun

#pragma once

#include <fcntl.h>

#include <system_error>

#include "support/descriptor.hpp"

namespace denserun {

/// Throws std::system_error for the current errno.
[[noreturn]] inline void throw_errno(const char* call) {
  throw std::system_error(errno, std::generic_category(), call);
}

/// Moves a descriptor above the low numbers. A host that has closed its standard error would
/// otherwise print into it, and a worker's descriptors are given fixed low numbers.
inline Descriptor lift(Descriptor original) {
  constexpr int kLowestNumber = 10;
  if (original.get() >= kLowestNumber) return original;
  Descriptor lifted(::fcntl(original.get(), F_DUPFD_CLOEXEC, kLowestNumber));
  // EINVAL here means that the limit on descriptors is below that number.
  if (!lifted) throw std::system_error(EMFILE, std::generic_category(), "fcntl");
  return lifted;
}

/// Owns and lifts the descriptor that `call` returned.
inline Descriptor adopt(int number, const char* call) {
  if (number < 0) throw_errno(call);
  return lift(Descriptor(number));
}

}  // namespace denserun

#pragma once

// A reader may refuse any input with an Error. Another exception, a sanitizer's report or a failed
// expectation is a finding.

#include <sys/mman.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>

#include "denserun/error.hpp"
#include "support/file.hpp"
#include "support/text.hpp"

namespace denserun::fuzzing {

inline void expect(bool holds, const char* expectation) {
  if (holds) return;
  static_cast<void>(std::fprintf(stderr, "expected that %s\n", expectation));
  std::abort();
}

inline std::string_view as_text(const std::uint8_t* data, std::size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

/// What `read` returns, or nothing if it refuses its input.
template <class Read>
auto unless_refused(Read read) -> std::optional<decltype(read())> {
  try {
    return read();
  } catch (const Error& error) {
    expect(printable(error.what()) == error.what(), "a message holds no control characters");
    return std::nullopt;
  }
}

/// A regular file that never reaches a disk.
class MemoryFile {
 public:
  explicit MemoryFile(std::string_view contents = "") { write_file(path(), contents); }

  [[nodiscard]] std::string path() const { return cat("/proc/self/fd/", descriptor_.get()); }

 private:
  Descriptor descriptor_{::memfd_create("fuzzing", MFD_CLOEXEC)};
};

}  // namespace denserun::fuzzing

#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "explain/symptoms.hpp"

namespace denserun {

/// The figures that a log shows. Zero means that it shows none.
struct LogFacts {
  std::array<std::uint64_t, 3> shape{};  ///< The m, n and k of the product that failed.
  bool names_gemv = false;
  bool speaks_of_gpu = false;
  int toolkit_major = 0;
  std::optional<int> toolkit_minor;
  int capability = 0;              ///< 86 is 8.6.
  bool states_capability = false;  ///< Or else it is guessed from a name.
  std::optional<std::uint64_t> free_mib;
};

/// Reads one figure from what follows any of its phrases, which is in lower case.
struct FactReader {
  Phrases phrases;
  void (*read)(std::string_view rest, LogFacts& facts);
  bool needs_failure = false;  ///< It counts only on a line that tells of a failure.
};

std::span<const FactReader> fact_readers();

}  // namespace denserun

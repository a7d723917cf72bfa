#pragma once

#include <cstdint>

namespace denserun::qualification {

/// The argument of the kernel in mischief.ptx, which does what denserun's own must never do.
struct Mischief {
  static constexpr const char* kKernel = "mischief";

  enum class Kind : std::uint64_t {
    kWrite,  ///< To the address in `operand`.
    kTrap,
    kSpin,  ///< Until `operand` nanoseconds after the module's first spin began.
  };

  Kind kind;
  std::uint64_t operand = 0;
};

}  // namespace denserun::qualification

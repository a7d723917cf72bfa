#pragma once

#include <cfenv>
#include <cstdint>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace denserun {

/// Puts this thread's floating-point unit into the mode that the kernels need, and in the end back
/// into the caller's. They need rounding to nearest and no traps; and denormals count as zero,
/// since a processor may take a hundred times as long over them.
class KernelFloatMode {
 public:
  KernelFloatMode() : callers_(read()) { write(for_kernels(callers_)); }
  KernelFloatMode(const KernelFloatMode&) = delete;
  KernelFloatMode& operator=(const KernelFloatMode&) = delete;
  ~KernelFloatMode() { write(callers_); }

 private:
#if defined(__x86_64__)
  using Register = unsigned;
  static Register read() { return _mm_getcsr(); }
  static void write(Register mode) { _mm_setcsr(mode); }
  /// Raising a flag that was clear is slow, so those that are set stay so.
  static Register for_kernels(Register mode) {
    constexpr Register kDenormalsAreZero = 0x40;
    return (mode & _MM_EXCEPT_MASK) | _MM_MASK_MASK | _MM_FLUSH_ZERO_ON | kDenormalsAreZero;
  }
#elif defined(__aarch64__)
  using Register = std::uint64_t;
  static Register read() {
    Register mode = 0;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void write(Register mode) { asm volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
  static Register for_kernels(Register /*mode*/) {
    constexpr Register kFlushToZero = Register{1} << 24;
    return kFlushToZero;
  }
#else
  using Register = int;
  static Register read() { return std::fegetround(); }
  static void write(Register mode) { std::fesetround(mode); }
  static Register for_kernels(Register /*mode*/) { return FE_TONEAREST; }
#endif

  const Register callers_;
};

}  // namespace denserun

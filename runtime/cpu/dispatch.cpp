#include "cpu/dispatch.hpp"

#include <algorithm>

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__)
#include <asm/hwcap.h>
#include <sys/auxv.h>
#endif

namespace denserun {
namespace {

#if defined(__x86_64__)
/// Clang's __builtin_cpu_supports does not know of it before version 19.
bool has_f16c() {
  unsigned unused = 0;
  unsigned features = 0;
  return __get_cpuid(1, &unused, &unused, &features, &unused) != 0 && (features & bit_F16C) != 0;
}
#endif

}  // namespace

std::vector<InstructionSet> supported_instruction_sets() {
  std::vector<InstructionSet> sets;
#if defined(__x86_64__)
  // A Runtime in a static may get here before the compiler's own start-up code has looked.
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && has_f16c()) {
#ifdef DENSERUN_HAS_AVX512
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq")) {
      const bool has_vnni =
          __builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512bw");
      sets.push_back({"avx512", &kAvx512Kernels, has_vnni ? &kAvx512IntegerKernels : nullptr});
    }
#endif
    sets.push_back({"avx2", &kAvx2Kernels, &kAvx2IntegerKernels});
  }
#elif defined(__aarch64__)
  if ((::getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0)
    sets.push_back({"dotprod", &kBaselineKernels, &kArmIntegerKernels});
#endif
  sets.push_back({"baseline", &kBaselineKernels});
  return sets;
}

InstructionSet choose_instruction_set(std::string_view name) {
  const std::vector<InstructionSet> sets = supported_instruction_sets();
  const auto named = std::ranges::find(sets, name, &InstructionSet::name);
  return named == sets.end() ? sets.front() : *named;
}

}  // namespace denserun

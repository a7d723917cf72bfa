#include "cpu/dispatch.hpp"

#include <algorithm>

namespace denserun {

std::vector<InstructionSet> supported_instruction_sets() {
  std::vector<InstructionSet> sets;
#if defined(__x86_64__)
  // A Runtime in a static may get here before the compiler's own start-up code has looked.
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
#ifdef DENSERUN_HAS_AVX512
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq")) {
      sets.push_back({"avx512", &kAvx512Kernels});
    }
#endif
    sets.push_back({"avx2", &kAvx2Kernels});
  }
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

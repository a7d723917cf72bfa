#include "scheduler/cures.hpp"

#include "backend/library_files.hpp"
#include "support/file.hpp"
#include "support/text.hpp"

namespace denserun {

std::vector<Cure> cures_for(const std::string& cause, const DeviceFacts& device,
                            const Settings& settings, const Environment& environment) {
  if (cause == "jit_cache_unusable") return {{"a private JIT cache", "", true}};
  // A mixed pair may be cured by the same cuBLAS, since its own cuBLASLt is then loaded first.
  const bool mixed = cause == "library_version_mix";
  if (!mixed && cause != "library_older_than_gpu" && cause != "jetson_wrong_library" &&
      cause != "gpu_arch_dropped")
    return {};

  std::vector<Cure> cures;
  for (const auto& [folder, major] :
       find_cublas_files(settings.library_dirs, settings.package_dirs, environment)) {
    const bool is_the_same = real_path(folder / cublas_soname(major)) == device.cublas_path.view();
    if (!library_suits(major, device) || (is_the_same && !mixed)) continue;
    cures.insert(is_the_same ? cures.begin() : cures.end(),
                 {cat("cuBLAS and cuBLASLt from ", folder.string()), folder});
  }
  return cures;
}

}  // namespace denserun

#include "scheduler/cures.hpp"

#include "backend/library_files.hpp"
#include "support/file.hpp"
#include "support/text.hpp"

namespace denserun {

namespace {

/// A mixed pair may be cured by the same cuBLAS, since its own cuBLASLt is then loaded first.
std::vector<Cure> other_cublas(bool or_the_same, const DeviceFacts& device,
                               const Settings& settings, const Environment& environment) {
  std::vector<Cure> cures;
  for (const auto& [folder, major] :
       find_cublas_files(settings.library_dirs, settings.package_dirs, environment)) {
    const bool is_the_same = real_path(folder / cublas_soname(major)) == device.cublas_path.view();
    if (!library_suits(major, device) || (is_the_same && !or_the_same)) continue;
    cures.insert(is_the_same ? cures.begin() : cures.end(),
                 {cat("cuBLAS and cuBLASLt from ", folder.string()), folder});
  }
  return cures;
}

std::vector<Cure> other_drivers(const DeviceFacts& device, const Environment& environment) {
  std::vector<Cure> cures;
  for (const std::filesystem::path& file : find_driver_files(kDriverSoname, environment)) {
    const std::string folder = file.parent_path();
    if (real_path(file) == device.driver_file.view() || folder.ends_with("/stubs")) continue;
    cures.push_back({.description = cat("libcuda from ", folder), .driver_folder = folder});
  }
  return cures;
}

}  // namespace

std::vector<Cure> cures_for(const Diagnosis& diagnosis, const Settings& settings,
                            const Environment& environment) {
  switch (diagnosis.cure) {
    case CureKind::kPrivateJitCache:
      return {{.description = "a private JIT cache", .private_jit_cache = true}};
    case CureKind::kOtherCublas:
    case CureKind::kMatchedCublas:
      return other_cublas(diagnosis.cure == CureKind::kMatchedCublas, diagnosis.scene->device,
                          settings, environment);
    case CureKind::kOtherDriver:
      return other_drivers(diagnosis.scene->device, environment);
    case CureKind::kOnlyOwnCard:
      // An operator's own choice is never overridden.
      if (diagnosis.scene->host.visible_devices || diagnosis.scene->host.now.pci_gpus.size() < 2)
        break;
      return {{.description = "showing the worker only its own GPU", .shows_only_own_card = true}};
    case CureKind::kNone:
      break;
  }
  return {};
}

}  // namespace denserun

#include "cuda/library_search.hpp"

#include <algorithm>
#include <array>
#include <filesystem>
#include <set>

#include "backend/library_files.hpp"
#include "cuda/api.hpp"
#include "support/file.hpp"
#include "support/text.hpp"

namespace denserun::cuda {
namespace {

namespace fs = std::filesystem;

/// An empty folder stands for the loader's own search.
using Folders = std::vector<std::string>;

/// Keeps the most telling of the loader's complaints: a file that is there but does not load
/// outranks one that is not there.
class Search {
 public:
  explicit Search(Folders folders) : folders_(std::move(folders)) {}

  /// `companion` is loaded first from the same folder, since cuBLAS 10.2 does not look beside
  /// itself.
  std::optional<SharedLibrary> open(const std::string& soname, const std::string& companion = "") {
    for (const fs::path folder : folders_) {
      if (!folder.empty() && !is_there(folder / soname)) continue;
      std::string error;
      if (!folder.empty() && !companion.empty()) SharedLibrary::open(folder / companion, error);
      if (auto library = SharedLibrary::open(folder / soname, error)) return library;
      if (broken_.empty() && !error.starts_with(soname)) broken_ = error;
    }
    missing_.insert(soname);
    return std::nullopt;
  }

  [[nodiscard]] std::string complaint() const {
    if (!broken_.empty()) return broken_;
    const bool confined = std::ranges::count(folders_, "") == 0;
    return cat("not found: ", join(missing_, ", "), confined ? " in " + join(folders_, ", ") : "");
  }

 private:
  Folders folders_;
  std::set<std::string> missing_;
  std::string broken_;
};

/// Where to look and for which versions, each in order of preference.
struct Preferences {
  Folders folders;
  std::remove_const_t<decltype(kCudaMajorVersions)> majors = kCudaMajorVersions;
};

Preferences preferences_of(const CudaOptions& options) {
  if (!options.library_dirs.empty()) return {options.library_dirs};
  const Folders packages = package_folders(options.package_dirs);
  const auto is_packaged = [&](int major) {
    return std::ranges::any_of(
        packages, [&](const fs::path& folder) { return is_there(folder / cublas_soname(major)); });
  };
  const auto is_loaded = [](int major) { return SharedLibrary::is_loaded(cublas_soname(major)); };

  Preferences order{packages};
  // A second copy of a cuBLAS that the host has loaded would get the first one's cuBLASLt.
  const bool host_has_one = std::ranges::any_of(order.majors, is_loaded);
  order.folders.insert(host_has_one ? order.folders.begin() : order.folders.end(), "");
  std::ranges::copy(toolkit_folders(), std::back_inserter(order.folders));
  std::stable_partition(order.majors.begin(), order.majors.end(), is_packaged);
  std::stable_partition(order.majors.begin(), order.majors.end(), is_loaded);
  return order;
}

}  // namespace

SharedLibrary open_driver() {
  Folders folders{""};
  folders.insert(folders.end(), kDriverFolders.begin(), kDriverFolders.end());
  Search search(folders);
  if (const auto driver = search.open(kDriverSoname)) return *driver;
  throw StepFailed(Call::kOpenDriver, 0, search.complaint());
}

SharedLibrary open_in(const std::string& folder, const std::string& soname,
                      const std::string& companion) {
  Search search({folder});
  if (const auto library = search.open(soname, companion)) return *library;
  throw StepFailed(Call::kOpenLibraries, 0, search.complaint());
}

void identify_cublas(const Cublas& cublas, DeviceFacts& facts) {
  CublasVersion version;
  cublas.get_property(kPropertyMajor, &version.major);
  cublas.get_property(kPropertyMinor, &version.minor);
  cublas.get_property(kPropertyPatch, &version.patch);
  facts.cublas_version = version;
  const fs::path file = real_path(cublas.from.library.path());
  const fs::path lt_file = real_path(cublas.from.library.path_of("cublasLtGetVersion"));
  facts.cublas_path = FixedText<256>(file.string());
  facts.cublaslt_path = FixedText<256>(lt_file.string());
  facts.libraries_are_mixed = !lt_file.empty() && are_mixed(file, lt_file, version.major);
}

Toolkit open_toolkit(const CudaOptions& options, DeviceFacts& facts) {
  const auto suits = [&](int major) { return library_suits(major, facts); };
  auto [folders, majors] = preferences_of(options);
  const fs::path pinned = options.cublas_folder;
  if (!pinned.empty()) folders.insert(folders.begin(), pinned);

  Search search(folders);
  for (const int major : majors) {
    if (!suits(major) || (!pinned.empty() && !is_there(pinned / cublas_soname(major)))) continue;
    // cudart goes first because it is small: a cuBLAS without one would cost 150 MiB for nothing.
    const auto cudart = search.open(cudart_soname(major));
    if (!cudart) continue;
    const auto cublas = search.open(cublas_soname(major), cublas_lt_soname(major));
    if (cublas) return {*cudart, *cublas};
  }

  // So that the complaint names all that has to be installed.
  if (const auto* best = std::ranges::find_if(majors, suits); best != majors.end()) {
    search.open(cublas_soname(*best), cublas_lt_soname(*best));
  }
  const std::string complaint = search.complaint();
  for (const int major : majors) {
    if (!suits(major) && search.open(cudart_soname(major))) facts.unsuitable_major = major;
  }
  throw StepFailed(Call::kOpenLibraries, 0, complaint);
}

}  // namespace denserun::cuda

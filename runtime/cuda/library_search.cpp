#include "cuda/library_search.hpp"

#include <algorithm>
#include <array>
#include <filesystem>
#include <set>

#include "cuda/api.hpp"
#include "support/file.hpp"
#include "support/text.hpp"

namespace denserun::cuda {
namespace {

namespace fs = std::filesystem;

/// An empty folder stands for the loader's own search.
using Folders = std::vector<std::string>;

constexpr std::array kMajorVersions{13, 12, 11, 10};

// Only sonames are asked for: the unversioned names are often missing, or the toolkit's stubs.
std::string cudart_soname(int major) {
  return cat("libcudart.so.", major, major == 10 ? ".2" : major == 11 ? ".0" : "");
}
std::string cublas_soname(int major) { return cat("libcublas.so.", major); }
std::string cublas_lt_soname(int major) { return cat("libcublasLt.so.", major); }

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
    const bool confined = !folders_.front().empty();
    return cat("not found: ", join(missing_, ", "), confined ? " in " + join(folders_, ", ") : "");
  }

 private:
  Folders folders_;
  std::set<std::string> missing_;
  std::string broken_;
};

Folders usual_toolkit_folders() {
  Folders folders{""};
  for (const fs::path& root : list_folder("/usr/local")) {
    if (!root.filename().string().starts_with("cuda")) continue;
    folders.push_back(root / "lib64");
    for (const fs::path& target : list_folder(root / "targets")) folders.push_back(target / "lib");
  }
  return folders;
}

}  // namespace

SharedLibrary open_driver() {
  Search search({"", "/usr/lib/wsl/lib", "/usr/lib/aarch64-linux-gnu/tegra",
                 "/usr/lib/aarch64-linux-gnu/nvidia", "/usr/local/nvidia/lib64"});
  if (const auto driver = search.open("libcuda.so.1")) return *driver;
  throw StepFailed(Call::kOpenDriver, 0, search.complaint());
}

Toolkit open_toolkit(const std::vector<std::string>& folders, DeviceFacts& facts) {
  const auto suits = [&](int major) {
    return major <= facts.driver_version / 1000 && !library_dropped_gpu(major, facts);
  };
  auto majors = kMajorVersions;
  if (folders.empty()) {
    std::stable_partition(majors.begin(), majors.end(),
                          [](int major) { return SharedLibrary::is_loaded(cublas_soname(major)); });
  }

  Search search(folders.empty() ? usual_toolkit_folders() : folders);
  for (const int major : majors) {
    if (!suits(major)) continue;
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

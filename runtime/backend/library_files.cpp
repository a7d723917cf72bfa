#include "backend/library_files.hpp"

#include <algorithm>
#include <set>

#include "denserun/error.hpp"
#include "support/file.hpp"
#include "support/text.hpp"

namespace denserun {
namespace {

namespace fs = std::filesystem;

void append_folders(std::string_view list, char separator, std::vector<std::string>& folders) {
  while (!list.empty()) {
    const std::string_view folder = trim(take_until(list, separator));
    if (folder.starts_with('/')) folders.emplace_back(folder);
  }
}

std::vector<std::string> loader_folders(const Environment& environment) {
  std::vector<std::string> folders;
  append_folders(environment.value_of("LD_LIBRARY_PATH"), ':', folders);
  for (const fs::path& file : list_folder("/etc/ld.so.conf.d")) {
    try {
      append_folders(read_file(file, std::size_t{1} << 16), '\n', folders);
    } catch (const Error&) {
      // The loader's cache may have been made by a user who could read it; we have to do without.
    }
  }
  append_folders("/usr/lib64:/usr/lib", ':', folders);
  return folders;
}

/// "11.4.1.1043" of libcublas.so.11.4.1.1043, and nothing for a bare soname.
std::string version_in_name(const fs::path& file) {
  const std::string name = file.filename();
  const std::string version = name.substr(std::min(name.find(".so."), name.size()));
  return std::ranges::count(version, '.') > 2 ? version : "";
}

}  // namespace

std::string cudart_soname(int major) {
  return cat("libcudart.so.", major, major == 10 ? ".2" : major == 11 ? ".0" : "");
}
std::string cublas_soname(int major) { return cat("libcublas.so.", major); }
std::string cublas_lt_soname(int major) { return cat("libcublasLt.so.", major); }

std::vector<fs::path> find_driver_files(const std::string& soname, const Environment& environment) {
  std::vector<std::string> folders = loader_folders(environment);
  folders.insert(folders.end(), kDriverFolders.begin(), kDriverFolders.end());
  std::vector<fs::path> found;
  std::set<fs::path> seen;
  for (const fs::path folder : folders) {
    const fs::path file = folder / soname;
    if (is_there(file) && seen.insert(real_path(file)).second) found.push_back(file);
  }
  return found;
}

void prefer_driver_in(const std::string& folder, Environment& environment) {
  const std::string path = environment.value_of("LD_LIBRARY_PATH");
  std::vector<std::string> folders;
  for (std::string_view rest = path; !rest.empty();) folders.emplace_back(take_until(rest, ':'));
  const auto has_driver = [](const fs::path& each) { return is_there(each / kDriverSoname); };
  folders.insert(std::ranges::find_if(folders, has_driver), folder);
  environment.set("LD_LIBRARY_PATH", join(folders, ":"));
}

std::vector<std::string> toolkit_folders() {
  std::vector<std::string> folders;
  for (const fs::path& root : list_folder("/usr/local")) {
    if (!root.filename().string().starts_with("cuda")) continue;
    folders.push_back(root / "lib64");
    for (const fs::path& target : list_folder(root / "targets")) folders.push_back(target / "lib");
  }
  return folders;
}

std::vector<std::string> package_folders(const std::vector<std::string>& package_dirs) {
  std::vector<std::string> folders;
  for (const fs::path root : package_dirs) {
    // Up to CUDA 12 each of NVIDIA's wheels has a folder, and from 13 they share one.
    for (const fs::path& wheel : list_folder(root / "nvidia")) folders.push_back(wheel / "lib");
    if (is_there(root / "conda-meta")) folders.push_back(root / "lib");
  }
  return folders;
}

std::vector<CublasFile> find_cublas_files(const std::vector<std::string>& library_dirs,
                                          const std::vector<std::string>& package_dirs,
                                          const Environment& environment) {
  std::vector<std::string> folders = library_dirs;
  if (folders.empty()) {
    folders = package_folders(package_dirs);
    std::ranges::copy(loader_folders(environment), std::back_inserter(folders));
    std::ranges::copy(toolkit_folders(), std::back_inserter(folders));
  }
  std::vector<CublasFile> found;
  std::set<fs::path> seen;
  for (const int major : kCudaMajorVersions) {
    for (const fs::path folder : folders) {
      const fs::path file = folder / cublas_soname(major);
      if (is_there(file) && seen.insert(real_path(file)).second) found.push_back({folder, major});
    }
  }
  return found;
}

bool are_mixed(const fs::path& cublas, const fs::path& cublas_lt, int major) {
  const std::string version = version_in_name(cublas);
  const std::string lt_version = version_in_name(cublas_lt);
  if (!version.empty() && !lt_version.empty()) return version != lt_version;
  if (cublas.parent_path() == cublas_lt.parent_path()) return false;
  // A copy of the right file in another folder does no harm.
  std::error_code absent;
  return fs::file_size(cublas.parent_path() / cublas_lt_soname(major), absent) !=
         fs::file_size(cublas_lt, absent);
}

}  // namespace denserun

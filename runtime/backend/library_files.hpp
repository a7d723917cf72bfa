#pragma once

// Where CUDA's libraries lie on disk. Nothing here loads one.

#include <array>
#include <filesystem>
#include <string>
#include <vector>

#include "support/environment.hpp"

namespace denserun {

/// Newest first.
inline constexpr std::array kCudaMajorVersions{13, 12, 11, 10};

// Only sonames are asked for: the unversioned names are often missing, or the toolkit's stubs.
std::string cudart_soname(int major);
std::string cublas_soname(int major);
std::string cublas_lt_soname(int major);

inline constexpr const char* kDriverSoname = "libcuda.so.1";
inline constexpr const char* kNvmlSoname = "libnvidia-ml.so.1";

/// Where WSL, JetPack and Kubernetes put the driver, which the loader may not know.
inline constexpr std::array kDriverFolders{"/usr/lib/wsl/lib", "/usr/lib/aarch64-linux-gnu/tegra",
                                           "/usr/lib/aarch64-linux-gnu/nvidia",
                                           "/usr/local/nvidia/lib64"};

/// Each distinct file of one of the driver's libraries, in the order that the loader would try
/// them.
std::vector<std::filesystem::path> find_driver_files(const std::string& soname,
                                                     const Environment& environment);

/// Changes LD_LIBRARY_PATH so that the driver in `folder` is found first, with its other libraries.
/// Folders that came before every driver stay first.
void prefer_driver_in(const std::string& folder, Environment& environment);

/// The library folders under /usr/local/cuda*.
std::vector<std::string> toolkit_folders();

/// The library folders that pip or conda keeps under `package_dirs`, in the same order.
std::vector<std::string> package_folders(const std::vector<std::string>& package_dirs);

struct CublasFile {
  std::filesystem::path folder;
  int major = 0;
};

/// Each distinct cuBLAS in `library_dirs`, or if that is empty, wherever the loader or denserun
/// would look. Newest major version first.
std::vector<CublasFile> find_cublas_files(const std::vector<std::string>& library_dirs,
                                          const std::vector<std::string>& package_dirs,
                                          const Environment& environment);

/// Whether the files of a loaded cuBLAS and cuBLASLt, links resolved, come from different installs.
/// Their version calls cannot tell: in a mixed pair, both give cuBLASLt's.
bool are_mixed(const std::filesystem::path& cublas, const std::filesystem::path& cublas_lt,
               int major);

}  // namespace denserun

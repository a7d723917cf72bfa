#include "diagnosis/host_facts.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "denserun/error.hpp"
#include "support/file.hpp"
#include "support/text.hpp"

namespace denserun {
namespace {

namespace fs = std::filesystem;

std::string contents_of(const fs::path& file) try {
  constexpr std::size_t kEnough = 4096;
  return is_there(file) ? InputFile(file).read_up_to(kEnough) : "";
} catch (const Error&) {
  return "";
}

bool has_nvidia_device(const fs::path& root) {
  constexpr std::array kSigns{"dev/nvidiactl", "dev/dxg", "etc/nv_tegra_release"};
  if (std::ranges::any_of(kSigns, [&](auto sign) { return is_there(root / sign); })) return true;
  return std::ranges::any_of(list_folder(root / "sys/bus/pci/devices"), [](const fs::path& device) {
    return contents_of(device / "vendor").starts_with("0x10de");
  });
}

std::string find_memory_quota(const HostView& host) {
  // HAMi's, ClearML's and MPS's.
  for (const char* name : {"CUDA_DEVICE_MEMORY_LIMIT", "CUDA_DEVICE_MEMORY_LIMIT_0",
                           "GPU_MEM_LIMIT_GB", "CUDA_MPS_PINNED_DEVICE_MEM_LIMIT"}) {
    const std::string value = host.environment.value_of(name);
    if (!value.empty()) return cat(name, '=', value);
  }
  const std::string preloaded =
      host.environment.value_of("LD_PRELOAD") + contents_of(host.root / "etc/ld.so.preload");
  return preloaded.find("libvgpu.so") == std::string::npos ? "" : "libvgpu.so is preloaded";
}

std::string find_jit_cache(const HostView& host) {
  if (host.environment.value_of("CUDA_CACHE_DISABLE") == "1") return "";
  std::string chosen = host.environment.value_of("CUDA_CACHE_PATH");
  if (!chosen.empty()) return chosen;
  const std::string home = host.environment.value_of("HOME");
  return home.empty() ? "" : home + "/.nv/ComputeCache";
}

/// The driver makes the folders that are missing, so the nearest one that exists decides.
std::string why_unwritable(const fs::path& root, fs::path path) {
  const auto real = [&] { return path.is_absolute() ? root / path.relative_path() : "." / path; };
  while (!is_there(real()) && path.has_relative_path()) path = path.parent_path();
  std::error_code unreadable;
  if (!fs::is_directory(real(), unreadable)) return cat(path.string(), " is not a directory");
  if (::faccessat(AT_FDCWD, real().c_str(), W_OK | X_OK, AT_EACCESS) == 0) return "";
  return cat(path.string(), ": ", std::generic_category().message(errno));
}

}  // namespace

HostFacts gather_host_facts(const HostView& host) {
  HostFacts facts{has_nvidia_device(host.root), find_memory_quota(host), find_jit_cache(host), ""};
  if (!facts.jit_cache_path.empty()) {
    facts.jit_cache_problem = why_unwritable(host.root, facts.jit_cache_path);
  }
  return facts;
}

}  // namespace denserun

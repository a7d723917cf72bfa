#include "diagnosis/host_facts.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "denserun/error.hpp"
#include "support/file.hpp"
#include "support/text.hpp"

namespace denserun {
namespace {

namespace fs = std::filesystem;

std::string contents_of(const fs::path& file, std::size_t most = 4096) try {
  return is_there(file) ? InputFile(file).read_up_to(most) : "";
} catch (const Error&) {
  return "";
}

/// The whole number that follows `label`, or zero.
std::uint64_t number_after(std::string_view text, std::string_view label) {
  const std::size_t at = text.find(label);
  if (at == std::string_view::npos) return 0;
  text = trim(text.substr(at + label.size()));
  std::uint64_t number = 0;
  std::from_chars(text.begin(), text.end(), number);
  return number;
}

/// From "# R36 (release), REVISION: 4.7, ..." to "36.4.7".
std::string tegra_release_in(const std::string& text) {
  if (text.empty()) return "";
  const std::string_view revision =
      std::string_view(text).substr(std::min(text.find("REVISION:"), text.size()));
  return cat(number_after(text, "# R"), '.', number_after(revision, ":"), '.',
             number_after(revision, "."));
}

void read_pci_bus(const fs::path& root, HostFacts& facts) {
  for (const fs::path& device : list_folder(root / "sys/bus/pci/devices")) {
    if (!contents_of(device / "vendor").starts_with("0x10de")) continue;
    if (!contents_of(device / "class").starts_with("0x03")) continue;
    facts.has_pci_gpu = true;
    // A virtual function always reads as all ones, and reading a sleeping GPU would wake it.
    if (is_there(device / "physfn")) continue;
    if (contents_of(device / "power/runtime_status").starts_with("suspended")) continue;
    if (contents_of(device / "config", 2) == "\xff\xff") facts.gpu_is_off_bus = true;
  }
}

void read_platform(const HostView& host, HostFacts& facts) {
  const fs::path& root = host.root;
  read_pci_bus(root, facts);
  facts.has_vgpu_software = is_there(root / "etc/nvidia/gridd.conf");
  facts.in_container = is_there(root / ".dockerenv") || is_there(root / "run/.containerenv") ||
                       host.environment.find("KUBERNETES_SERVICE_HOST");
  facts.in_wsl = is_there(root / "dev/dxg");
  facts.tegra_release = tegra_release_in(contents_of(root / "etc/nv_tegra_release"));
  facts.uptime_seconds = number_after(contents_of(root / "proc/uptime"), "");
  facts.suspends = number_after(contents_of(root / "sys/power/suspend_stats/success"), "");
  facts.available_memory = number_after(contents_of(root / "proc/meminfo"), "MemAvailable:") << 10;
}

/// The first word that looks like 535.104.05. Its place differs between the two kinds of module.
std::string module_version_in(std::string_view text) {
  for (std::size_t at = 0; (at = text.find(' ', at)) != std::string_view::npos;) {
    ++at;
    const std::string_view word = text.substr(at, text.find_first_not_of("0123456789.", at) - at);
    if (word.find('.') != std::string_view::npos) return std::string(word);
  }
  return "";
}

bool has_empty_mig(const fs::path& root) {
  // Cards without MIG may have the empty folder too.
  const auto supports_mig = [](const fs::path& gpu) {
    const std::string information = contents_of(gpu / "information");
    constexpr std::array kModels{" A100", " A30", " H100", " H200", " B200"};
    return std::ranges::any_of(kModels, [&](std::string_view model) {
      return contains(information, cat(model, '-')) || contains(information, cat(model, ' ')) ||
             contains(information, cat(model, '\n'));
    });
  };
  if (std::ranges::none_of(list_folder(root / "proc/driver/nvidia/gpus"), supports_mig))
    return false;
  return std::ranges::any_of(list_folder(root / "proc/driver/nvidia/capabilities"),
                             [](const fs::path& gpu) {
                               return gpu.filename().string().starts_with("gpu") &&
                                      is_there(gpu / "mig") && list_folder(gpu / "mig").empty();
                             });
}

void read_driver(const fs::path& root, HostFacts& facts) {
  facts.module_version = module_version_in(contents_of(root / "proc/driver/nvidia/version"));
  facts.hmm_is_enabled =
      contents_of(root / "sys/module/nvidia_uvm/parameters/uvm_disable_hmm").starts_with('N');
  facts.has_uvm_node = is_there(root / "dev/nvidia-uvm");
  facts.mig_is_empty = has_empty_mig(root);
  for (const char* node : {"dev/nvidiactl", "dev/nvmap", "dev/dxg"}) {
    if (!is_there(root / node)) continue;
    // This meets a container's device rules as open() would, and does not touch the driver.
    const bool allowed = ::faccessat(AT_FDCWD, (root / node).c_str(), R_OK | W_OK, AT_EACCESS) == 0;
    if (!allowed) facts.device_node_error = errno;
    if (!allowed || facts.device_node.empty()) facts.device_node = cat('/', node);
  }
}

std::string find_memory_quota(const Environment& environment) {
  // HAMi's, ClearML's and MPS's.
  for (const char* name : {"CUDA_DEVICE_MEMORY_LIMIT", "CUDA_DEVICE_MEMORY_LIMIT_0",
                           "GPU_MEM_LIMIT_GB", "CUDA_MPS_PINNED_DEVICE_MEM_LIMIT"}) {
    const std::string value = environment.value_of(name);
    if (!value.empty()) return cat(name, '=', value);
  }
  return "";
}

void read_sharing(const HostView& host, HostFacts& facts) {
  const Environment& environment = host.environment;
  facts.visible_devices = environment.find("CUDA_VISIBLE_DEVICES");
  facts.has_interposer =
      contains(environment.value_of("LD_PRELOAD") + contents_of(host.root / "etc/ld.so.preload"),
               "libvgpu.so");
  facts.memory_quota = find_memory_quota(environment);
  if (facts.memory_quota.empty() && facts.has_interposer)
    facts.memory_quota = "libvgpu.so is preloaded";
  facts.mps_pipe = environment.value_of("CUDA_MPS_PIPE_DIRECTORY");
  if (facts.mps_pipe.empty() && is_there(host.root / "tmp/nvidia-mps/control"))
    facts.mps_pipe = "/tmp/nvidia-mps";
  facts.mps_thread_percentage = environment.value_of("CUDA_MPS_ACTIVE_THREAD_PERCENTAGE");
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

void read_jit_cache(const HostView& host, HostFacts& facts) {
  facts.jit_cache_is_off = host.environment.value_of("CUDA_CACHE_DISABLE") == "1";
  if (facts.jit_cache_is_off) return;
  const std::string home = host.environment.value_of("HOME");
  facts.jit_cache_path = host.environment.value_of("CUDA_CACHE_PATH");
  if (facts.jit_cache_path.empty() && !home.empty())
    facts.jit_cache_path = home + "/.nv/ComputeCache";
  if (!facts.jit_cache_path.empty())
    facts.jit_cache_problem = why_unwritable(host.root, facts.jit_cache_path);
}

void read_process(const HostView& host, HostFacts& facts) {
  const fs::path self = host.root / "proc/self";
  facts.forces_tf32 = host.environment.value_of("NVIDIA_TF32_OVERRIDE") == "1";
  facts.has_seccomp = number_after(contents_of(self / "status"), "Seccomp:") != 0;
  facts.address_space_limit = number_after(contents_of(self / "limits"), "Max address space");
  // ASan's shadow memory starts at this address on x86-64, whether or not it is a shared library.
  facts.asan_guards_gap =
      contains(contents_of(self / "maps"), "7fff7000-8fff7000") &&
      !contains(host.environment.value_of("ASAN_OPTIONS"), "protect_shadow_gap=0");
}

}  // namespace

HostFacts gather_host_facts(const HostView& host) {
  HostFacts facts;
  read_platform(host, facts);
  read_driver(host.root, facts);
  read_sharing(host, facts);
  read_jit_cache(host, facts);
  read_process(host, facts);
  facts.has_nvidia_device =
      facts.has_pci_gpu || !facts.device_node.empty() || !facts.tegra_release.empty();
  return facts;
}

}  // namespace denserun

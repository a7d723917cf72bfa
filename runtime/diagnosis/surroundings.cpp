// The facts about this process: what confines it, its limits and its environment.

#include <fcntl.h>
#include <unistd.h>

#include "diagnosis/host_facts.hpp"
#include "diagnosis/small_files.hpp"

namespace denserun {
namespace {

namespace fs = std::filesystem;

/// Of the unified hierarchy, from its root.
fs::path own_control_group(const fs::path& root) {
  const std::string groups = start_of(root / "proc/self/cgroup");
  std::string_view rest = text_after(groups, "0::/");
  return take_until(rest, '\n');
}

void read_confinement(const HostView& host, HostFacts& facts) {
  const fs::path group = own_control_group(host.root);
  if (is_there(host.root / ".dockerenv") || is_there(host.root / "run/.containerenv") ||
      is_there(host.root / ".singularity.d") || host.environment.find("KUBERNETES_SERVICE_HOST")) {
    facts.confinement = Confinement::kContainer;
    facts.driver_capabilities = host.environment.value_of("NVIDIA_DRIVER_CAPABILITIES");
  } else if (host.environment.find("INVOCATION_ID") && group.extension() != ".scope") {
    // A desktop's terminal inherits the variable too, but runs in a scope.
    facts.confinement = Confinement::kSystemdUnit;
    if (group.extension() == ".service") facts.unit = group.filename();
  }
}

void read_control_group(const fs::path& root, HostFacts& facts) {
  constexpr std::uint64_t kThreadsOfAWorker = 8;
  const fs::path group = root / "sys/fs/cgroup" / own_control_group(root);
  facts.now.oom_kills = number_after(start_of(group / "memory.events"), "oom_kill ");
  const std::uint64_t limit = number_in(group / "pids.max");
  if (number_in(group / "pids.current") + kThreadsOfAWorker > limit) facts.task_limit = limit;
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
  facts.has_interposer = contains(
      environment.value_of("LD_PRELOAD") + start_of(host.root / "etc/ld.so.preload"), "libvgpu.so");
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
  facts.has_seccomp = number_after(start_of(self / "status"), "Seccomp:") != 0;
  facts.address_space_limit = number_after(start_of(self / "limits"), "Max address space");
  // ASan's shadow memory starts at this address on x86-64, whether or not it is a shared library.
  facts.asan_guards_gap =
      contains(start_of(self / "maps"), "7fff7000-8fff7000") &&
      !contains(host.environment.value_of("ASAN_OPTIONS"), "protect_shadow_gap=0");
}

}  // namespace

void read_surroundings(const HostView& host, HostFacts& facts) {
  read_confinement(host, facts);
  read_control_group(host.root, facts);
  read_sharing(host, facts);
  read_jit_cache(host, facts);
  read_process(host, facts);
}

}  // namespace denserun

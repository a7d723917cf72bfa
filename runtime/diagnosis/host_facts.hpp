#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "support/environment.hpp"

namespace denserun {

/// What can be seen of the box without CUDA. Empty or zero means that nothing was found.
struct HostFacts {
  // The hardware and the platform.
  bool has_nvidia_device = false;  ///< By any sign: the PCI bus, a device node, WSL or Tegra.
  bool has_pci_gpu = false;
  bool gpu_is_off_bus = false;  ///< Its PCI registers read as all ones.
  bool has_vgpu_software = false;
  bool in_container = false;
  bool in_wsl = false;
  std::string tegra_release;
  std::uint64_t uptime_seconds = 0;
  std::uint64_t suspends = 0;
  std::uint64_t available_memory = 0;

  // The kernel's driver.
  std::string module_version;
  bool hmm_is_enabled = false;
  bool has_uvm_node = false;
  bool mig_is_empty = false;  ///< A GPU that supports MIG has no instance.
  std::string device_node;    ///< The control node, if it exists.
  int device_node_error = 0;  ///< The errno that opening it would give.

  // This process.
  std::optional<std::string> visible_devices;
  /// The variable or library by which a GPU-sharing layer limits memory.
  std::string memory_quota;
  bool has_interposer = false;
  std::string mps_pipe;
  std::string mps_thread_percentage;
  bool forces_tf32 = false;
  bool jit_cache_is_off = false;
  std::string jit_cache_path;
  std::string jit_cache_problem;  ///< Why the driver could not write there.
  bool asan_guards_gap = false;
  bool has_seccomp = false;
  std::uint64_t address_space_limit = 0;
};

/// Where the facts are read, so that a box can be laid out as files.
struct HostView {
  std::filesystem::path root = "/";
  Environment environment;
};

/// Reads small files and changes nothing. A sick driver or file system can block it; HostInspector
/// gives it a deadline.
HostFacts gather_host_facts(const HostView& host);

}  // namespace denserun

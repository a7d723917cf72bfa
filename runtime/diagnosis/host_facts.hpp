#pragma once

#include <filesystem>
#include <string>

#include "support/environment.hpp"

namespace denserun {

/// What can be seen of the box without CUDA. Empty text means that nothing was found.
struct HostFacts {
  bool has_nvidia_device = false;
  /// The variable or library by which a GPU-sharing layer limits memory.
  std::string memory_quota;
  std::string jit_cache_path;
  /// Why the driver could not write its cache there.
  std::string jit_cache_problem;
};

/// Where the facts are read, so that a box can be laid out as files.
struct HostView {
  std::filesystem::path root = "/";
  Environment environment;
};

/// Reads a few small files and changes nothing.
HostFacts gather_host_facts(const HostView& host);

}  // namespace denserun

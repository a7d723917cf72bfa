#pragma once

#include <cstdlib>
#include <filesystem>
#include <vector>

#include "support/text.hpp"

namespace denserun {

/// The Python package's launcher passes on where that Python keeps its packages.
inline std::vector<std::filesystem::path> package_dirs_from_environment() {
  const char* variable = std::getenv("DENSERUN_PACKAGE_DIRS");
  std::vector<std::filesystem::path> folders;
  for (std::string_view rest = variable == nullptr ? "" : variable; !rest.empty();) {
    folders.emplace_back(take_until(rest, ':'));
  }
  return folders;
}

}  // namespace denserun

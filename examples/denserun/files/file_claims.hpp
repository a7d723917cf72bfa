#pragma once

#include <filesystem>
#include <map>

#include "files/outputs.hpp"

namespace denserun::cli {

/// The files that a command reads or writes, so that none is written over by mistake.
class FileClaims {
 public:
  void read(const std::string& path, std::string_view role) {
    roles_.emplace(resolve(path == "-" ? "/dev/stdin" : path), role);
  }

  void write(const std::string& path, std::string_view role) {
    std::error_code ignored;
    if (path != "-" && std::filesystem::is_other(path, ignored)) return;
    const auto [claim, is_first] = roles_.emplace(path == "-" ? path : resolve(path), role);
    if (!is_first) reject(printable(path), ": ", role, " would overwrite ", claim->second);
    // Finds a bad path before the work is done. Uncommitted, it leaves nothing behind.
    open_output(path);
  }

 private:
  static std::string resolve(const std::string& path) {
    if (path.empty()) reject("a file's name is empty");
    std::error_code ignored;
    return std::filesystem::weakly_canonical(std::filesystem::absolute(path, ignored), ignored);
  }

  std::map<std::string, std::string_view> roles_;
};

}  // namespace denserun::cli

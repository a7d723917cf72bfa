#pragma once

#include <map>
#include <string>

#include "denserun/policy.hpp"
#include "support/package_dirs.hpp"

namespace denserun {

/// Of the options that a host's configuration gives, `policy` names a file, and one with a dot in
/// its name, such as `gpu.mode`, sets that key. Those are taken out of `options`. Throws Error.
inline Policy take_policy(std::map<std::string, std::string>& options) {
  Policy policy;
  policy.set_package_dirs(package_dirs_from_environment());
  if (const auto file = options.extract("policy")) policy.add_file(file.mapped());
  for (const auto& [key, value] : options) {
    if (contains(key, ".")) policy.set(cat(key, '=', value));
  }
  std::erase_if(options, [](const auto& option) { return contains(option.first, "."); });
  return policy;
}

}  // namespace denserun

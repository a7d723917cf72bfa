#pragma once

#include <unistd.h>

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace denserun {

/// A copy of the environment. Reading the real one on a background thread would race with a host
/// that changes it.
struct Environment {
  static Environment current() {
    Environment copy;
    for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
      copy.entries.emplace_back(*entry);
    }
    return copy;
  }

  [[nodiscard]] std::optional<std::string> find(std::string_view name) const {
    for (const std::string& entry : entries) {
      if (entry.starts_with(name) && entry[name.size()] == '=')
        return entry.substr(name.size() + 1);
    }
    return std::nullopt;
  }

  /// Empty if the variable is not set.
  [[nodiscard]] std::string value_of(std::string_view name) const {
    return find(name).value_or("");
  }

  void set(const std::string& name, const std::string& value) {
    std::erase_if(entries, [&](const std::string& entry) { return entry.starts_with(name + '='); });
    entries.push_back(name + '=' + value);
  }

  std::vector<std::string> entries;  ///< Each is NAME=VALUE.
};

/// Arguments or an environment as exec takes them. It refers to `strings`, which exec only reads.
inline std::vector<char*> null_terminated(const std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1);
  std::ranges::transform(strings, pointers.begin(),
                         [](const std::string& each) { return const_cast<char*>(each.c_str()); });
  return pointers;
}

}  // namespace denserun

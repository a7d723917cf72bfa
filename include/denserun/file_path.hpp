#pragma once

#include <string>
#include <type_traits>

#if __has_include(<filesystem>)
#include <filesystem>
#endif

namespace denserun {

// NOLINTBEGIN(google-explicit-constructor)

/// A parameter type that takes any string or a std::filesystem::path. The latter cannot cross into
/// the library as it is: GCC 7 has none, and GCC 8 lays it out differently from later versions.
class FilePath {
 public:
  template <class Text, class = std::enable_if_t<std::is_constructible_v<std::string, const Text&>>>
  FilePath(const Text& text) : text_(text) {}

#if __has_include(<filesystem>)
  FilePath(const std::filesystem::directory_entry& entry) : text_(entry.path()) {}
#endif

  [[nodiscard]] const std::string& string() const noexcept { return text_; }

 private:
  std::string text_;
};

// NOLINTEND(google-explicit-constructor)

}  // namespace denserun

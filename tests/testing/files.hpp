#pragma once

#include <string>
#include <string_view>

namespace denserun::testing {

/// A new folder, removed with all that is in it.
class TempFolder {
 public:
  TempFolder();
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;
  ~TempFolder();

  [[nodiscard]] std::string path(std::string_view name = "") const;
  /// Makes the file and its folders, and returns its path.
  std::string write(std::string_view name, std::string_view contents) const;
  [[nodiscard]] std::string read(std::string_view name) const;
  [[nodiscard]] std::size_t count_entries() const;

 private:
  std::string path_;
};

std::string contents_of(const std::string& path);

/// A path in the source tree.
std::string source_path(std::string_view name);
/// A path in the folder that holds the tests and the programs.
std::string build_path(std::string_view name);

}  // namespace denserun::testing

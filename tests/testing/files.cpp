#include "testing/files.hpp"

#include <cstdlib>
#include <filesystem>

#include "support/file.hpp"

namespace denserun::testing {

namespace fs = std::filesystem;

TempFolder::TempFolder() : path_(fs::temp_directory_path() / "denserun-test-XXXXXX") {
  if (::mkdtemp(path_.data()) == nullptr) throw std::system_error(errno, std::generic_category());
}

TempFolder::~TempFolder() { fs::remove_all(path_); }

std::string TempFolder::path(std::string_view name) const { return fs::path(path_) / name; }

std::string TempFolder::write(std::string_view name, std::string_view contents) const {
  fs::create_directories(fs::path(path(name)).parent_path());
  write_file(path(name), contents);
  return path(name);
}

std::string TempFolder::read(std::string_view name) const { return contents_of(path(name)); }

std::size_t TempFolder::count_entries() const {
  return static_cast<std::size_t>(std::distance(fs::directory_iterator(path_), {}));
}

std::string contents_of(const std::string& path) { return read_file(path, std::size_t{1} << 30); }

std::string source_path(std::string_view name) { return fs::path(DENSERUN_SOURCE_DIR) / name; }

std::string build_path(std::string_view name) {
  return fs::read_symlink("/proc/self/exe").replace_filename(name);
}

}  // namespace denserun::testing

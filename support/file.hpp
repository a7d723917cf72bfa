#pragma once

// Failures throw Error (kIo) with the file's name and the system's reason.

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "support/descriptor.hpp"

namespace denserun {

class InputFile {
 public:
  explicit InputFile(const std::filesystem::path& path);
  static InputFile standard_input();

  /// The name to use in messages.
  [[nodiscard]] const std::string& name() const { return name_; }

  /// How many bytes are left to read, if this is a regular file.
  [[nodiscard]] std::optional<std::uint64_t> remaining() const;

  void seek(std::uint64_t offset);

  /// Fills `buffer` unless the file ends first. Returns the number of bytes read.
  std::size_t read(std::span<char> buffer);

  /// Reads `count` bytes, or fewer if the file ends first. Memory is taken as data arrives, so
  /// `count` need not be trustworthy.
  std::string read_up_to(std::size_t count);

 private:
  InputFile(std::string name, Descriptor descriptor);

  std::string name_;
  Descriptor descriptor_;
};

/// The whole file, which is refused if it is larger than `limit` bytes.
std::string read_file(const std::filesystem::path& path, std::size_t limit);

/// A file that appears whole or not at all: until commit(), what was at the path is untouched.
/// A symbolic link is followed. A pipe, a device or an open descriptor (such as /dev/stdout) cannot
/// be replaced, so it is written directly.
class OutputFile {
 public:
  explicit OutputFile(const std::filesystem::path& path);
  static OutputFile standard_output();
  OutputFile(OutputFile&& other) noexcept;
  OutputFile& operator=(OutputFile&&) = delete;
  ~OutputFile();

  void write(std::string_view bytes);
  void commit();

 private:
  OutputFile(std::string name, Descriptor descriptor);

  std::string name_;
  std::filesystem::path target_;
  std::filesystem::path temporary_;  // Empty when writing directly, and after commit().
  Descriptor descriptor_;
};

void write_file(const std::filesystem::path& path, std::string_view bytes);

// These treat what cannot be read as absent, and throw no Error.
bool is_there(const std::filesystem::path& path);
/// With every link resolved, or else as it is.
std::filesystem::path real_path(const std::filesystem::path& path);
/// Sorted by name.
std::vector<std::filesystem::path> list_folder(const std::filesystem::path& folder);

}  // namespace denserun

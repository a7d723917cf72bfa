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

/// The most that is read of a policy file.
inline constexpr std::size_t kLargestPolicy = std::size_t{1} << 20;

class InputFile {
 public:
  explicit InputFile(const std::filesystem::path& path);
  static InputFile standard_input();

  /// The name to use in messages.
  [[nodiscard]] const std::string& name() const { return name_; }

  /// How many bytes are left to read, if this is a regular file.
  [[nodiscard]] std::optional<std::uint64_t> remaining() const;

  // These two need a regular file.
  [[nodiscard]] std::uint64_t position() const;
  void seek(std::uint64_t offset);

  /// Waits for one byte at least, and returns how many were read: none only at the end.
  std::size_t read_some(std::span<char> buffer);

  /// Fills `buffer` unless the file ends first. Returns the number of bytes read.
  std::size_t read(std::span<char> buffer);

  /// Reads `count` bytes, or fewer if the file ends first. Memory is taken as data arrives, so
  /// `count` need not be trustworthy.
  std::string read_up_to(std::size_t count);

 private:
  friend class ScratchFile;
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

  /// Whether what is written is seen at once, and so cannot be changed or taken back.
  [[nodiscard]] bool is_direct() const { return target_.empty(); }

  void write(std::string_view bytes);
  /// The next write goes over the first bytes. REQUIRES: !is_direct().
  void rewind();
  void commit();

 private:
  OutputFile(std::string name, Descriptor descriptor);

  std::string name_;
  std::filesystem::path target_;  // Empty when writing directly, and after commit().
  // Where the file system allows, the new file has no name until commit(), so that a process that
  // is killed leaves nothing behind.
  std::filesystem::path temporary_;
  Descriptor descriptor_;
};

/// A file with no name in TMPDIR or /tmp, for data that is too large to hold in memory.
class ScratchFile {
 public:
  ScratchFile();

  void write(std::string_view bytes);
  /// What was written, from its start. `name` is for messages.
  InputFile read_back(std::string name) &&;

 private:
  std::string name_;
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

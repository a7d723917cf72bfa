#include "support/file.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <memory>
#include <system_error>

#include "denserun/error.hpp"
#include "support/text.hpp"

namespace denserun {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail(const std::string& name, std::string_view verb) {
  const std::string reason = std::generic_category().message(errno);
  throw Error(ErrorCode::kIo, cat(name, ": cannot ", verb, ": ", reason));
}

Descriptor open_file(const fs::path& path, int flags) {
  return Descriptor(uninterrupted([&] { return ::open(path.c_str(), flags | O_CLOEXEC, 0666); }));
}

Descriptor duplicate(int descriptor) { return Descriptor(::fcntl(descriptor, F_DUPFD_CLOEXEC, 0)); }

bool names_descriptor(const fs::path& path) {
  std::error_code elsewhere;
  return fs::equivalent(path.parent_path(), "/proc/self/fd", elsewhere);
}

/// Where `path` leads, even if the last link points to a file that is yet to be made.
fs::path follow_links(fs::path path) {
  constexpr int kMostLinks = 40;
  std::error_code not_a_link;
  for (int links = 0; links < kMostLinks && !names_descriptor(path); ++links) {
    const fs::path next = fs::read_symlink(path, not_a_link);
    if (not_a_link) break;
    path = path.parent_path() / next;
  }
  return path;
}

fs::path temporary_name_beside(const fs::path& target) {
  static std::atomic<unsigned> serial = 0;
  return target.parent_path() / cat(".denserun-", ::getpid(), '-', serial++, ".tmp");
}

/// Tries names beside `target` until `create` finds one that is free. Empty if it fails otherwise.
fs::path create_beside(const fs::path& target, auto create) {
  while (true) {
    fs::path name = temporary_name_beside(target);
    if (create(name)) return name;
    if (errno != EEXIST) return {};
  }
}

/// A file that give_name() can later put beside `target`, if the system has such files.
Descriptor open_nameless_beside(const fs::path& target) {
  if (!is_there("/proc/self/fd")) return {};
  return open_file(target.parent_path() / ".", O_WRONLY | O_TMPFILE);
}

bool give_name(const Descriptor& nameless, const fs::path& name) {
  const std::string source = cat("/proc/self/fd/", nameless.get());
  return ::linkat(AT_FDCWD, source.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
}

void write_all(const Descriptor& descriptor, std::string_view bytes, const std::string& name) {
  while (!bytes.empty()) {
    const ssize_t count =
        uninterrupted([&] { return ::write(descriptor.get(), bytes.data(), bytes.size()); });
    if (count < 0) fail(name, "write");
    bytes.remove_prefix(static_cast<std::size_t>(count));
  }
}

}  // namespace

InputFile::InputFile(const fs::path& path)
    : name_(printable(path.string())), descriptor_(open_file(path, O_RDONLY)) {
  if (!descriptor_) fail(name_, "open");
}

InputFile::InputFile(std::string name, Descriptor descriptor)
    : name_(std::move(name)), descriptor_(std::move(descriptor)) {}

InputFile InputFile::standard_input() { return {"standard input", duplicate(STDIN_FILENO)}; }

std::optional<std::uint64_t> InputFile::remaining() const {
  struct stat status {};
  if (::fstat(descriptor_.get(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return std::max<off_t>(0, status.st_size - ::lseek(descriptor_.get(), 0, SEEK_CUR));
}

std::uint64_t InputFile::position() const {
  const off_t offset = ::lseek(descriptor_.get(), 0, SEEK_CUR);
  if (offset < 0) fail(name_, "seek");
  return static_cast<std::uint64_t>(offset);
}

void InputFile::seek(std::uint64_t offset) {
  if (::lseek(descriptor_.get(), static_cast<off_t>(offset), SEEK_SET) < 0) fail(name_, "seek");
}

std::size_t InputFile::read_some(std::span<char> buffer) {
  const ssize_t count =
      uninterrupted([&] { return ::read(descriptor_.get(), buffer.data(), buffer.size()); });
  if (count < 0) fail(name_, "read");
  return static_cast<std::size_t>(count);
}

std::size_t InputFile::read(std::span<char> buffer) {
  std::size_t filled = 0;
  while (filled < buffer.size()) {
    const std::size_t count = read_some(buffer.subspan(filled));
    if (count == 0) break;
    filled += count;
  }
  return filled;
}

std::string InputFile::read_up_to(std::size_t count) {
  constexpr std::size_t kFirstStep = 4096;
  std::string bytes;
  // One byte beyond a regular file's size finds its end in the first step.
  std::size_t step = std::max<std::size_t>(remaining().value_or(0) + 1, kFirstStep);
  for (std::size_t filled = 0; filled < count; step = filled) {
    bytes.resize(filled + std::min(step, count - filled));
    filled += read(std::span(bytes).subspan(filled));
    if (filled < bytes.size()) {
      bytes.resize(filled);
      break;
    }
  }
  return bytes;
}

std::string read_file(const fs::path& path, std::size_t limit) {
  InputFile file(path);
  if (file.remaining().value_or(0) <= limit) {
    std::string bytes = file.read_up_to(limit + 1);
    if (bytes.size() <= limit) return bytes;
  }
  throw Error(ErrorCode::kIo, cat(file.name(), ": larger than the limit of ", limit, " bytes"));
}

OutputFile::OutputFile(const fs::path& path) : name_(printable(path.string())) {
  struct stat existing {};
  const bool exists = ::stat(path.c_str(), &existing) == 0;
  const fs::path target = follow_links(path);
  const bool is_descriptor = exists && !S_ISDIR(existing.st_mode) && names_descriptor(target);
  if (is_descriptor || path.empty() || (exists && !S_ISREG(existing.st_mode))) {
    descriptor_ =
        is_descriptor ? duplicate(std::stoi(target.filename())) : open_file(path, O_WRONLY);
    if (!descriptor_) fail(name_, "write");
    return;
  }
  target_ = target;
  descriptor_ = open_nameless_beside(target_);
  if (!descriptor_) {
    temporary_ = create_beside(target_, [&](const fs::path& name) {
      descriptor_ = open_file(name, O_WRONLY | O_CREAT | O_EXCL);
      return static_cast<bool>(descriptor_);
    });
  }
  if (!descriptor_) fail(name_, "write");
  // Some file systems have no modes, which is no reason to lose the data.
  if (exists) ::fchmod(descriptor_.get(), existing.st_mode & 0777);
}

OutputFile::OutputFile(std::string name, Descriptor descriptor)
    : name_(std::move(name)), descriptor_(std::move(descriptor)) {}

OutputFile OutputFile::standard_output() { return {"standard output", duplicate(STDOUT_FILENO)}; }

OutputFile::OutputFile(OutputFile&& other) noexcept
    : name_(std::move(other.name_)),
      target_(std::move(other.target_)),
      temporary_(std::exchange(other.temporary_, {})),
      descriptor_(std::move(other.descriptor_)) {}

OutputFile::~OutputFile() {
  if (!temporary_.empty()) ::unlink(temporary_.c_str());
}

void OutputFile::write(std::string_view bytes) { write_all(descriptor_, bytes, name_); }

void OutputFile::rewind() {
  if (::lseek(descriptor_.get(), 0, SEEK_SET) < 0) fail(name_, "seek");
}

void OutputFile::commit() {
  if (is_direct()) return;
  if (::fsync(descriptor_.get()) != 0) fail(name_, "write");
  if (temporary_.empty()) {
    temporary_ =
        create_beside(target_, [&](const fs::path& name) { return give_name(descriptor_, name); });
    if (temporary_.empty()) fail(name_, "replace");
  }
  if (::rename(temporary_.c_str(), target_.c_str()) != 0) fail(name_, "replace");
  temporary_.clear();
  target_.clear();
}

ScratchFile::ScratchFile() {
  const char* chosen = ::secure_getenv("TMPDIR");
  const std::string folder = chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
  name_ = cat("a scratch file in ", printable(folder), " (TMPDIR)");
  std::string path = folder + "/denserun-XXXXXX";
  descriptor_ = Descriptor(::mkostemp(path.data(), O_CLOEXEC));
  if (!descriptor_) fail(name_, "create");
  ::unlink(path.c_str());
}

void ScratchFile::write(std::string_view bytes) { write_all(descriptor_, bytes, name_); }

InputFile ScratchFile::read_back(std::string name) && {
  InputFile file(std::move(name), std::move(descriptor_));
  file.seek(0);
  return file;
}

void write_file(const fs::path& path, std::string_view bytes) {
  OutputFile file(path);
  file.write(bytes);
  file.commit();
}

bool is_there(const fs::path& path) { return ::access(path.c_str(), F_OK) == 0; }

fs::path real_path(const fs::path& path) {
  std::error_code unresolved;
  fs::path real = fs::canonical(path, unresolved);
  return unresolved ? path : real;
}

// std::filesystem::directory_iterator ends the process if an allocation fails.
std::vector<fs::path> list_folder(const fs::path& folder) {
  const auto close = [](DIR* open) { ::closedir(open); };
  const std::unique_ptr<DIR, decltype(close)> listing(::opendir(folder.c_str()));
  std::vector<fs::path> entries;
  while (const dirent* entry = listing ? ::readdir(listing.get()) : nullptr) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") entries.push_back(folder / name);
  }
  std::ranges::sort(entries);
  return entries;
}

}  // namespace denserun

#include "isolation/shared_memory.hpp"

#include <linux/memfd.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "isolation/system_call.hpp"
#include "support/numbers.hpp"

namespace denserun {
namespace {

constexpr std::size_t kStagingOffset = 4096;

// The release is built against glibc 2.17, which names neither these nor memfd_create.
constexpr int kAddSeals = 1033;  // F_ADD_SEALS
constexpr int kFixedSize = 0x7;  // F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW

std::size_t size_for(std::size_t staging_bytes) {
  return kStagingOffset + kStagingSlots * round_up(staging_bytes, kStagingOffset);
}

char* map(std::size_t size, int flags, int file) {
  void* base = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, flags | MAP_NORESERVE, file, 0);
  if (base == MAP_FAILED) throw_errno("mmap");  // NOLINT(performance-no-int-to-ptr)
  // A child that the host forks has no use for it, and would keep its pages alive.
  ::madvise(base, size, MADV_DONTFORK);
  return static_cast<char*>(base);
}

std::size_t size_of(const Descriptor& file) {
  struct stat status {};
  if (::fstat(file.get(), &status) != 0) throw_errno("fstat");
  return static_cast<std::size_t>(status.st_size);
}

}  // namespace

SharedMemory::SharedMemory(std::size_t staging_bytes)
    : size_(size_for(staging_bytes)), base_(map(size_, MAP_PRIVATE | MAP_ANONYMOUS, -1)) {}

SharedMemory::SharedMemory(Descriptor file)
    : file_(std::move(file)), size_(size_of(file_)), base_(map(size_, MAP_SHARED, file_.get())) {}

SharedMemory::~SharedMemory() { ::munmap(base_, size_); }

Descriptor SharedMemory::make_file(std::size_t staging_bytes) {
  const std::size_t size = size_for(staging_bytes);
  // Growing a file beyond this limit does not just fail: it raises SIGXFSZ.
  if (rlimit limit{}; ::getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < size) {
    throw std::system_error(EFBIG, std::generic_category(), "shared memory under `ulimit -f`");
  }
  const long made =
      ::syscall(SYS_memfd_create, "denserun-staging", MFD_CLOEXEC | MFD_ALLOW_SEALING);
  Descriptor file = adopt(static_cast<int>(made), "memfd_create");
  if (::ftruncate(file.get(), static_cast<off_t>(size)) != 0) throw_errno("ftruncate");
  if (::fcntl(file.get(), kAddSeals, kFixedSize) != 0) throw_errno("fcntl");
  return file;
}

bool SharedMemory::reserve(std::size_t index, std::size_t bytes) {
  if (!file_ || bytes <= reserved_.at(index)) return true;
  const auto start = static_cast<off_t>(reinterpret_cast<char*>(slot(index).data()) - base_);
  const auto allocate = [&] {
    return ::fallocate(file_.get(), 0, start, static_cast<off_t>(bytes));
  };
  if (uninterrupted(allocate) != 0 && (errno == ENOSPC || errno == ENOMEM)) return false;
  reserved_[index] = bytes;
  return true;
}

SharedStatus& SharedMemory::status() const { return *reinterpret_cast<SharedStatus*>(base_); }

std::span<float> SharedMemory::slot(std::size_t index) const {
  const std::size_t bytes = (size_ - kStagingOffset) / kStagingSlots;
  return {reinterpret_cast<float*>(base_ + kStagingOffset + index * bytes), bytes / sizeof(float)};
}

}  // namespace denserun

#include "box.hpp"

#include <fcntl.h>
#include <linux/memfd.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <memory>
#include <string>

namespace cudasim {
namespace {

[[noreturn]] void give_up(const char* reason) {
  std::perror(reason);
  std::abort();
}

Box* map_box(int file) {
  void* memory = ::mmap(nullptr, sizeof(Box), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (memory == MAP_FAILED)
    give_up("cudasim: cannot map the box");  // NOLINT(performance-no-int-to-ptr)
  return static_cast<Box*>(memory);
}

Box* open_box() {
  const char* path = std::getenv(kBoxVariable);
  const int file = path == nullptr ? -1 : ::open(path, O_RDWR | O_CLOEXEC);
  if (file < 0) give_up("cudasim: run this under `cudasim SCENARIO --`");
  Box* mapped = map_box(file);
  ::close(file);
  return mapped;
}

}  // namespace

// The file is reached through /proc, so it goes when this process does, however that happens.
Box& make_box() {
  const int file = static_cast<int>(::syscall(SYS_memfd_create, "cudasim", MFD_CLOEXEC));
  if (file < 0 || ::ftruncate(file, sizeof(Box)) != 0) give_up("cudasim: cannot make the box");
  const std::string path = "/proc/" + std::to_string(::getpid()) + "/fd/" + std::to_string(file);
  ::setenv(kBoxVariable, path.c_str(), 1);
  return *std::construct_at(map_box(file));
}

Box& box() {
  static Box* const shared = open_box();
  return *shared;
}

void reset(Box& box) { std::construct_at(&box); }

}  // namespace cudasim

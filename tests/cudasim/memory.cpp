#include "memory.hpp"

#include <sys/mman.h>

#include <limits>

namespace cudasim {
namespace {

/// Keeps the end of one allocation from being the start of the next.
constexpr std::size_t kGap = 4096;

std::uintptr_t number(const void* address) { return reinterpret_cast<std::uintptr_t>(address); }

}  // namespace

void* Memory::allocate(std::size_t bytes) {
  if (bytes == 0 || bytes % sizeof(float) != 0) throw Violation("the size is not of whole floats");
  std::vector<float> own(bytes / sizeof(float), std::numeric_limits<float>::quiet_NaN());
  void* address = map(own);
  blocks_[number(address)].own = std::move(own);
  bytes_in_use_ += bytes;
  return address;
}

void* Memory::map(std::span<float> host) {
  void* address =
      ::mmap(nullptr, host.size_bytes() + kGap, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (address == MAP_FAILED) throw std::bad_alloc();  // NOLINT(performance-no-int-to-ptr)
  blocks_[number(address)].values = host;
  return address;
}

void Memory::free(void* address) {
  const auto block = blocks_.find(number(address));
  if (block == blocks_.end()) throw Violation("the pointer is not that of an allocation");
  bytes_in_use_ -= block->second.own.size() * sizeof(float);
  blocks_.erase(block);
}

std::span<float> Memory::at(const void* address, std::size_t floats) {
  const auto block = blocks_.lower_bound(number(address));
  if (block == blocks_.end()) throw Violation("an address is not in GPU memory");
  const std::size_t offset = number(address) - block->first;
  if (offset % sizeof(float) != 0) throw Violation("a GPU address is misaligned");
  const std::size_t first = offset / sizeof(float);
  if (first + floats > block->second.values.size())
    throw Violation("a GPU access is out of bounds");
  return block->second.values.subspan(first, floats);
}

bool Memory::holds(const void* address) const {
  const auto block = blocks_.lower_bound(number(address));
  return block != blocks_.end() &&
         number(address) - block->first < block->second.values.size_bytes();
}

}  // namespace cudasim

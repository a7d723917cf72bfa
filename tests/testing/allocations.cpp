#include "testing/allocations.hpp"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdlib>
#include <new>
#include <utility>

namespace {

thread_local std::uint64_t made_here = 0;
thread_local std::uint64_t until_failure = 0;
std::atomic<std::int64_t> live = 0;

void* allocate(std::size_t size, std::size_t alignment) {
  if (until_failure > 0 && --until_failure == 0) throw std::bad_alloc();
  void* block = nullptr;
  if (::posix_memalign(&block, alignment, std::max<std::size_t>(size, 1)) != 0)
    throw std::bad_alloc();
  ++made_here;
  live.fetch_add(1, std::memory_order_relaxed);
  return block;
}

void release(void* block) {
  if (block != nullptr) live.fetch_sub(1, std::memory_order_relaxed);
  std::free(block);
}

}  // namespace

void* operator new(std::size_t size) { return allocate(size, alignof(std::max_align_t)); }
void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept try {
  return operator new(size);
} catch (const std::bad_alloc&) {
  return nullptr;
}
void* operator new(std::size_t size, std::align_val_t alignment) {
  return allocate(size, static_cast<std::size_t>(alignment));
}
void operator delete(void* block) noexcept { release(block); }
void operator delete(void* block, std::size_t /*size*/) noexcept { release(block); }
void operator delete(void* block, std::align_val_t /*alignment*/) noexcept { release(block); }
void operator delete(void* block, std::size_t /*size*/, std::align_val_t /*alignment*/) noexcept {
  release(block);
}

namespace denserun::testing {

std::uint64_t allocations_by_this_thread() { return made_here; }
std::uint64_t fail_allocation(std::uint64_t nth) { return std::exchange(until_failure, nth); }
std::int64_t live_allocations() { return live; }

}  // namespace denserun::testing

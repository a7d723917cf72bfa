#include "locked_memory.hpp"

#include "memory.hpp"

namespace cudasim {

bool LockedMemory::overlaps(std::span<const char> bytes) const {
  const auto last = blocks_.lower_bound(&bytes.back());
  return last != blocks_.end() && &last->second.bytes.back() >= bytes.data();
}

LockedMemory::Block& LockedMemory::add(std::span<const char> bytes) {
  return blocks_[bytes.data()] = {bytes, ++serial_};
}

LockedMemory::Block& LockedMemory::at(const void* start) {
  const auto found = blocks_.find(start);
  if (found == blocks_.end()) throw Violation("no pinned or registered memory starts there");
  return found->second;
}

const LockedMemory::Block* LockedMemory::find(std::span<const char> bytes) const {
  if (!overlaps(bytes)) return nullptr;
  const Block& block = blocks_.lower_bound(&bytes.back())->second;
  if (bytes.data() < block.bytes.data() || &bytes.back() > &block.bytes.back())
    throw Violation("only a part of the memory is pinned or registered");
  return &block;
}

}  // namespace cudasim

#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

namespace cudasim {

/// The host memory that is pinned or registered.
class LockedMemory {
 public:
  struct Block {
    std::span<const char> bytes;
    std::uint64_t serial = 0;  ///< Tells it from an earlier block at the same address.
    std::vector<float> own;    ///< Empty if it was registered.
    bool may_be_mapped = false;
    void* mapped = nullptr;
    bool loses_downloads = false;
  };

  [[nodiscard]] bool overlaps(std::span<const char> bytes) const;
  Block& add(std::span<const char> bytes);
  /// Throws Violation unless a block starts there.
  Block& at(const void* start);
  void remove(const void* start) { blocks_.erase(start); }

  /// Null for pageable memory. Throws Violation if the bytes are only partly in a block.
  [[nodiscard]] const Block* find(std::span<const char> bytes) const;
  [[nodiscard]] std::size_t count() const { return blocks_.size(); }

 private:
  std::map<const void*, Block, std::greater<>> blocks_;
  std::uint64_t serial_ = 0;
};

}  // namespace cudasim

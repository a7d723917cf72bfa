#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <stdexcept>
#include <vector>

namespace cudasim {

/// A use of CUDA that a real GPU need not tolerate.
struct Violation : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// GPU memory. Its addresses are mapped without access, so the host crashes if it touches one, and
/// the contents are kept elsewhere. Fresh memory is NaN.
class Memory {
 public:
  void* allocate(std::size_t bytes);
  void free(void* address);

  /// The contents at a GPU address. Throws Violation unless they lie within one allocation.
  std::span<float> at(const void* address, std::size_t floats);

  [[nodiscard]] bool holds(const void* address) const;
  [[nodiscard]] std::size_t bytes_in_use() const { return bytes_in_use_; }
  [[nodiscard]] std::size_t allocations() const { return blocks_.size(); }

 private:
  std::map<std::uintptr_t, std::vector<float>, std::greater<>> blocks_;
  std::size_t bytes_in_use_ = 0;
};

}  // namespace cudasim

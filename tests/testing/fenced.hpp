#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <system_error>

#include "support/numbers.hpp"
#include "testing/networks.hpp"

namespace denserun::testing {

/// A copy of some floats that ends at an unmapped page, so that reading too far crashes.
class Fenced {
 public:
  explicit Fenced(const Floats& values)
      : size_(round_up(values.size() * sizeof(float), kPage) + kPage) {
    base_ = static_cast<char*>(
        ::mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    if (::mprotect(base_ + size_ - kPage, kPage, PROT_NONE) != 0)
      throw std::system_error(errno, std::generic_category(), "mprotect");
    values_ = {reinterpret_cast<float*>(base_ + size_ - kPage) - values.size(), values.size()};
    std::ranges::copy(values, values_.begin());
  }
  Fenced(const Fenced&) = delete;
  Fenced& operator=(const Fenced&) = delete;
  ~Fenced() { ::munmap(base_, size_); }

  [[nodiscard]] std::span<float> values() const { return values_; }

 private:
  static constexpr std::size_t kPage = 65536;
  std::size_t size_;
  char* base_;
  std::span<float> values_;
};

}  // namespace denserun::testing

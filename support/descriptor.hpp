#pragma once

#include <unistd.h>

#include <cerrno>
#include <utility>

namespace denserun {

/// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) ::close(number_);
  }

  [[nodiscard]] int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_ = -1;
};

/// Repeats a system call for as long as the host's signal handlers interrupt it.
auto uninterrupted(auto system_call) {
  while (true) {
    const auto result = system_call();
    if (result >= 0 || errno != EINTR) return result;
  }
}

}  // namespace denserun

#pragma once

#include <utility>

#include "cuda/api.hpp"

namespace denserun::cuda {

/// Owns a CUDA object, and hands it to the function `kRelease` in the end.
template <Call kRelease, class Handle>
class Owned {
 public:
  using Release = Entry<kRelease, Handle>;

  Owned() = default;
  Owned(Handle handle, const Release& release) : handle_(handle), release_(&release) {}
  Owned(Owned&& other) noexcept
      : handle_(other.handle_), release_(std::exchange(other.release_, nullptr)) {}
  Owned& operator=(Owned&& other) noexcept {
    std::swap(handle_, other.handle_);
    std::swap(release_, other.release_);
    return *this;
  }
  ~Owned() {
    if (release_ != nullptr) release_->attempt(handle_);
  }

  [[nodiscard]] Handle get() const { return handle_; }

 private:
  Handle handle_{};
  const Release* release_ = nullptr;
};

/// Calls `create(&handle, arguments...)` and owns the result.
template <Call kRelease, class Handle>
Owned<kRelease, Handle> make_owned(const Entry<kRelease, Handle>& release, const auto& create,
                                   auto... arguments) {
  Handle handle{};
  create(&handle, arguments...);
  return {handle, release};
}

}  // namespace denserun::cuda

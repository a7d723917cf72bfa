#pragma once

#include <atomic>
#include <memory>

namespace denserun {

/// Keeps one object for reuse, so that its users allocate only when they overlap. It takes no lock.
template <class Object>
class Spare {
  struct GiveBack {
    void operator()(Object* object) const { delete owner->spare_.exchange(object); }
    Spare* owner;
  };

 public:
  using Loan = std::unique_ptr<Object, GiveBack>;

  Spare() = default;
  explicit Spare(const auto& source) : spare_(new Object(source)) {}
  Spare(const Spare&) = delete;
  Spare& operator=(const Spare&) = delete;
  ~Spare() { delete spare_.load(); }

  /// The one that is kept, or else a new one made from `source`, which must always be the same.
  Loan borrow(const auto& source) {
    Object* spare = spare_.exchange(nullptr);
    return {spare != nullptr ? spare : new Object(source), {this}};
  }

 private:
  std::atomic<Object*> spare_ = nullptr;
};

}  // namespace denserun

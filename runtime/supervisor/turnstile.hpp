#pragma once

#include <algorithm>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <vector>

#include "support/time.hpp"

namespace denserun {

/// Gives out turns on the GPU, first come, first served. With a plain mutex, a caller with many
/// chunks could keep the others and the probe waiting for ever.
class Turnstile {
  struct Leave {
    void operator()(Turnstile* turnstile) const { turnstile->leave(); }
  };

 public:
  /// Null if no turn was given.
  using Turn = std::unique_ptr<Turnstile, Leave>;

  /// Waits for a turn until `give_up`, and for as long as `wanted()` is true.
  template <class Predicate>
  Turn enter(TimeLimit give_up, Predicate wanted) {
    std::unique_lock lock(mutex_);
    // Each waiter has its own, so that the end of a turn wakes only the next in line.
    std::condition_variable called;
    queue_.push_back(&called);
    const auto is_my_turn = [&] { return !taken_ && queue_.front() == &called; };
    wait_within(called, lock, give_up, [&] { return is_my_turn() || !wanted(); });
    const bool granted = is_my_turn() && wanted();
    std::erase(queue_, &called);
    taken_ = taken_ || granted;
    call_next();
    return Turn(granted ? this : nullptr);
  }

  /// Makes every waiter look at its `wanted` again.
  void nudge() {
    const std::lock_guard lock(mutex_);
    for (std::condition_variable* waiter : queue_) waiter->notify_one();
  }

 private:
  void leave() {
    const std::lock_guard lock(mutex_);
    taken_ = false;
    call_next();
  }

  void call_next() {
    if (!taken_ && !queue_.empty()) queue_.front()->notify_one();
  }

  std::mutex mutex_;
  std::vector<std::condition_variable*> queue_;
  bool taken_ = false;
};

}  // namespace denserun

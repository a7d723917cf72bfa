#pragma once

#include <condition_variable>
#include <mutex>

#include "support/time.hpp"

namespace denserun {

/// The time by which cooldowns pass.
class Clock {
 public:
  virtual ~Clock() = default;

  [[nodiscard]] virtual TimePoint now() const { return steady_now(); }

  /// Sleeps until `woken` is notified or `time` comes. It may also return for no reason.
  virtual void sleep_until(TimeLimit time, std::condition_variable& woken,
                           std::unique_lock<std::mutex>& lock) const {
    if (time) {
      woken.wait_until(lock, *time);
    } else {
      woken.wait(lock);
    }
  }
};

}  // namespace denserun

#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <optional>

namespace denserun {

using TimePoint = std::chrono::steady_clock::time_point;
using Duration = std::chrono::steady_clock::duration;

/// When to stop waiting. Empty means never.
using TimeLimit = std::optional<TimePoint>;

inline TimePoint steady_now() { return std::chrono::steady_clock::now(); }

inline TimePoint earliest(TimeLimit limit, TimePoint time) {
  return limit ? std::min(*limit, time) : time;
}

/// The end of a caller's timeout. A year or more, which could overflow the clock, never ends.
template <class Count, class Period>
TimeLimit limit_after(std::chrono::duration<Count, Period> timeout) {
  if (std::chrono::duration<double>(timeout) >= std::chrono::days(365)) return std::nullopt;
  return steady_now() + std::chrono::duration_cast<Duration>(std::max(timeout, {}));
}

/// Returns `done()`, once that is true or the limit has passed.
template <class Predicate>
bool wait_within(std::condition_variable& changed, std::unique_lock<std::mutex>& lock,
                 TimeLimit limit, Predicate done) {
  if (limit) return changed.wait_until(lock, *limit, done);
  changed.wait(lock, done);
  return true;
}

}  // namespace denserun

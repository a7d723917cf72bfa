#pragma once

#include <sys/types.h>

#include <atomic>
#include <thread>
#include <vector>

namespace denserun {

/// Threads that join in with one caller at a time, and sleep unless more work comes at once. There
/// is no queue: a caller that finds them busy does its work alone, as does one in a forked child.
class ThreadPool {
 public:
  /// The caller counts as one of `threads`.
  explicit ThreadPool(std::size_t threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool() { stop(); }

  [[nodiscard]] std::size_t threads() const { return helpers_.size() + 1; }

  /// Calls `work` on this thread, and on up to `threads - 1` others that wake before that call
  /// returns. So each call must take pieces of the work until none is left. It must not throw.
  template <class Work>
  void share(std::size_t threads, const Work& work) {
    share(threads, {&work, [](const void* erased) { (*static_cast<const Work*>(erased))(); }});
  }

 private:
  struct Task {
    const void* work = nullptr;
    void (*call)(const void*) = nullptr;
  };

  void share(std::size_t threads, Task task);
  void help();
  void stop();

  const pid_t owner_;
  std::atomic<bool> is_taken_ = false;
  Task task_;                      // Set by the caller that has the pool, before it offers places.
  std::atomic<int> places_ = 0;    // For helpers, in that task.
  std::atomic<int> finished_ = 0;  // Of the helpers that took one.
  std::vector<std::thread> helpers_;
};

}  // namespace denserun

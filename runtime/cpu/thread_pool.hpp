#pragma once

#include <sys/types.h>

#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

namespace denserun {

/// Threads that join in with one caller at a time, and sleep otherwise. There is no queue: a caller
/// that finds them busy does its work alone, as does one in a forked child.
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
  bool offer(std::size_t helpers, Task task);
  void help();
  void stop();

  const pid_t owner_;
  std::mutex mutex_;
  std::condition_variable offered_;
  std::condition_variable finished_;
  Task task_;  // Empty unless a caller has the pool.
  std::size_t places_ = 0;
  std::size_t working_ = 0;
  bool stopping_ = false;
  std::vector<std::thread> helpers_;
};

}  // namespace denserun

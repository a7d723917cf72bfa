#include "cpu/thread_pool.hpp"

#include <unistd.h>

#include <chrono>

#include "support/thread.hpp"

namespace denserun {
namespace {

/// About what it takes to wake a thread whose core has gone idle.
constexpr std::chrono::microseconds kLongestPoll{100};
constexpr int kStopping = -1;

/// Returns the first value that `is_awaited`. It polls for a moment before it sleeps.
int await(const std::atomic<int>& counter, auto is_awaited) {
  const auto end = std::chrono::steady_clock::now() + kLongestPoll;
  int value = counter;
  for (; !is_awaited(value); value = counter) {
    if (std::chrono::steady_clock::now() < end) {
      std::this_thread::yield();
    } else {
      counter.wait(value);
    }
  }
  return value;
}

}  // namespace

ThreadPool::ThreadPool(std::size_t threads) : owner_(::getpid()) {
  helpers_.reserve(threads - 1);
  try {
    while (helpers_.size() + 1 < threads) {
      helpers_.push_back(start_background_thread("denserun-cpu", [this] { help(); }));
    }
  } catch (...) {
    stop();
    throw;
  }
}

void ThreadPool::share(std::size_t threads, Task task) {
  if (threads <= 1 || ::getpid() != owner_ || is_taken_.exchange(true)) return task.call(task.work);
  const int offered = static_cast<int>(threads) - 1;
  task_ = task;
  finished_ = 0;
  places_ = offered;
  for (int i = 0; i < offered; ++i) places_.notify_one();
  task.call(task.work);
  const int joined = offered - places_.exchange(0);
  await(finished_, [joined](int finished) { return finished == joined; });
  is_taken_ = false;
}

void ThreadPool::help() {
  while (true) {
    int places = await(places_, [](int value) { return value != 0; });
    if (places == kStopping) return;
    if (!places_.compare_exchange_strong(places, places - 1)) continue;
    task_.call(task_.work);
    ++finished_;
    finished_.notify_one();
  }
}

void ThreadPool::stop() {
  places_ = kStopping;
  places_.notify_all();
  for (std::thread& helper : helpers_) helper.join();
}

}  // namespace denserun

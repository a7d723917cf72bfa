#include "cpu/thread_pool.hpp"

#include <unistd.h>

#include "support/thread.hpp"

namespace denserun {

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
  const bool shared = threads > 1 && ::getpid() == owner_ && offer(threads - 1, task);
  task.call(task.work);
  if (!shared) return;
  std::unique_lock lock(mutex_);
  places_ = 0;
  finished_.wait(lock, [&] { return working_ == 0; });
  task_ = {};
}

bool ThreadPool::offer(std::size_t helpers, Task task) {
  {
    const std::lock_guard lock(mutex_);
    if (task_.work != nullptr) return false;
    task_ = task;
    places_ = helpers;
  }
  for (; helpers > 0; --helpers) offered_.notify_one();
  return true;
}

void ThreadPool::help() {
  std::unique_lock lock(mutex_);
  while (true) {
    offered_.wait(lock, [&] { return places_ > 0 || stopping_; });
    if (stopping_) return;
    --places_;
    ++working_;
    const Task task = task_;
    lock.unlock();
    task.call(task.work);
    lock.lock();
    if (--working_ == 0) finished_.notify_one();
  }
}

void ThreadPool::stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  offered_.notify_all();
  for (std::thread& helper : helpers_) helper.join();
}

}  // namespace denserun

#pragma once

#include <nanobind/nanobind.h>
#include <unistd.h>

#include <memory>

#include "log_relay.hpp"

namespace denserun::python {

/// Lets other Python threads run while it lives. Before it ends, what the library has logged
/// meanwhile is delivered, unless `limit` comes first.
class WithoutGil {
 public:
  explicit WithoutGil(TimeLimit limit = {}) : limit_(limit), state_(PyEval_SaveThread()) {}
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;

  ~WithoutGil() {
    LogRelay::instance().await_delivery(limit_);
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      // The interpreter is ending, and up to Python 3.13 it unwinds a daemon thread that asks for
      // the GIL. Here that would abort the process, so the thread sleeps, as it does from 3.14.
      while (true) ::pause();
    }
  }

 private:
  TimeLimit limit_;
  PyThreadState* state_;
};

/// Returns what `work` does, which must touch no Python object.
auto without_gil(auto work) {
  const WithoutGil released;
  return work();
}

/// Owns a runtime or a session, whose end may wait for the GPU, and so lets go of the GIL for that.
template <class Value>
class SlowToEnd {
 public:
  explicit SlowToEnd(Value value) : value_(std::make_unique<Value>(std::move(value))) {}
  SlowToEnd(SlowToEnd&&) noexcept = default;
  ~SlowToEnd() {
    if (value_) without_gil([&] { value_.reset(); });
  }

  const Value& operator*() const { return *value_; }
  const Value* operator->() const { return value_.get(); }

 private:
  std::unique_ptr<Value> value_;
};

}  // namespace denserun::python

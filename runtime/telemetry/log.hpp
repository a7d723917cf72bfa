#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "denserun/health.hpp"
#include "support/time.hpp"

namespace spdlog {
class logger;
}

namespace denserun {

/// A runtime's own log, which is in no spdlog registry. It passes at most kMessagesPerMinute, and
/// then says how many it dropped. Safe from many threads.
class Log {
 public:
  static constexpr int kMessagesPerMinute = 30;
  using Sink = std::function<void(LogLevel level, std::string_view message)>;

  /// Without a sink, the text goes to standard error.
  explicit Log(Sink sink = {});

  void write(LogLevel level, std::string_view message, TimePoint now = steady_now());

 private:
  void emit(LogLevel level, std::string_view message);

  Sink sink_;
  std::shared_ptr<spdlog::logger> logger_;
  std::mutex mutex_;
  TimePoint window_end_ = TimePoint::min();
  int in_window_ = 0;
};

}  // namespace denserun

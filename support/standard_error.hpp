#pragma once

#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <string_view>

#include "support/thread.hpp"

namespace denserun {

/// A log that nobody reads must neither stall a call nor, by SIGPIPE, end the host. What cannot be
/// written at once is lost.
inline void write_to_standard_error(std::string_view text) {
  const SignalsBlocked no_sigpipe;
  pollfd log{STDERR_FILENO, POLLOUT, 0};
  if (::poll(&log, 1, 0) != 1 || log.revents != POLLOUT) return;
  if (::write(STDERR_FILENO, text.data(), text.size()) >= 0 || errno != EPIPE) return;
  sigset_t sigpipe;
  sigemptyset(&sigpipe);
  sigaddset(&sigpipe, SIGPIPE);
  const timespec at_once{};
  ::sigtimedwait(&sigpipe, nullptr, &at_once);
}

}  // namespace denserun

#pragma once

#include <pthread.h>

#include <csignal>
#include <thread>
#include <utility>

namespace denserun {

/// Blocks the signals that a host may be waiting for on a thread of its own, until it is destroyed.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t blocked;
    sigfillset(&blocked);
    // A blocked fault would kill the process without running the host's crash handler.
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS}) {
      sigdelset(&blocked, fault);
    }
    ::pthread_sigmask(SIG_BLOCK, &blocked, &previous_);
  }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked() { ::pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

 private:
  sigset_t previous_{};
};

/// Starts a thread that never takes the host's signals. `name` has at most 15 characters.
template <class Body>
std::thread start_background_thread(const char* name, Body body) {
  const SignalsBlocked inherited;
  return std::thread([name, body = std::move(body)]() mutable {
    ::pthread_setname_np(::pthread_self(), name);
    body();
  });
}

}  // namespace denserun

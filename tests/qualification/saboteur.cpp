// Preloaded into a worker, this launches a bad kernel in the worker's own context when it gets a
// signal. A kernel in another process could not ruin that context.

#include <cstdio>
#include <thread>

#include "qualification/card.hpp"

namespace denserun::qualification {
namespace {

void sabotage(sigset_t signals) try {
  int signal = 0;
  ::sigwait(&signals, &signal);
  Card card;
  if (signal == kSpinSignal) {
    card.spin_for(kSaboteurSpin);
  } else {
    card.write_out_of_bounds();
  }
  static_cast<void>(card.device().drain());
} catch (const cuda::StepFailed& failed) {
  static_cast<void>(std::fprintf(stderr, "saboteur: %s\n", describe(failed).c_str()));
}

/// Every later thread inherits the mask, so only the saboteur's gets the signals.
[[gnu::constructor]] void lie_in_wait() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, kWriteOutOfBoundsSignal);
  sigaddset(&signals, kSpinSignal);
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::thread(sabotage, signals).detach();
}

}  // namespace
}  // namespace denserun::qualification

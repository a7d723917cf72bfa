#include "isolation/exit_gate.hpp"

#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <thread>

#include "support/time.hpp"

namespace denserun {
namespace {

using namespace std::chrono_literals;

/// A call that takes longer than this has probably hung, and the exit goes ahead without it.
constexpr auto kLongestWaitAtExit = 500ms;
/// Enough for a few starts. Handlers cannot be unregistered, so their number is bounded.
constexpr int kMostRegistrations = 128;

std::atomic<bool> gate_closed = false;
std::atomic<int> threads_inside = 0;
std::atomic<int> registrations = 0;
std::atomic<pid_t> owner = 0;

void close_gate() {
  // A forked child inherits the handler and the count, but not the threads.
  if (gate_closed.exchange(true) || owner != ::getpid()) return;
  const TimePoint limit = steady_now() + kLongestWaitAtExit;
  while (threads_inside > 0 && steady_now() < limit) std::this_thread::sleep_for(1ms);
}

/// Handlers run last to first, and the libraries add theirs as they start.
void get_ahead_of_exit_handlers() {
  owner = ::getpid();
  if (registrations >= kMostRegistrations) return;
  ++registrations;
  static_cast<void>(std::atexit(close_gate));
}

struct Inside {
  Inside() { ++threads_inside; }
  Inside(const Inside&) = delete;
  Inside& operator=(const Inside&) = delete;
  ~Inside() { --threads_inside; }
};

class GatedBackend final : public Backend, private BackendObserver {
 public:
  GatedBackend(const BackendFactory& make_backend, BackendObserver& observer)
      : observer_(observer), backend_(make_backend(*this)) {}
  GatedBackend(const GatedBackend&) = delete;
  GatedBackend& operator=(const GatedBackend&) = delete;

  ~GatedBackend() override {
    const Inside inside;
    backend_.reset();
  }

  std::optional<Fault> start() override {
    const std::optional<Fault> fault = unless_exiting([&] { return backend_->start(); });
    if (!fault) get_ahead_of_exit_handlers();
    starting_ = false;
    return fault;
  }

  std::optional<Fault> load(ModelId model, DeviceGraph graph) override {
    return unless_exiting([&] { return backend_->load(model, std::move(graph)); });
  }

  std::optional<Fault> run(const JobSpec& job, std::span<float> staging) override {
    const std::optional<Fault> fault = unless_exiting([&] { return backend_->run(job, staging); });
    // Kernels are loaded at their first use, and may add handlers then.
    if (!std::exchange(has_run_, true)) get_ahead_of_exit_handlers();
    return fault;
  }

  void unload(ModelId model) override {
    const Inside inside;
    if (!gate_closed) backend_->unload(model);
  }

 private:
  /// The host's own exit handlers may still run a model, and should get the CPU without a wait.
  static std::optional<Fault> unless_exiting(auto step) {
    const Inside inside;
    if (!gate_closed) return step();
    return Fault{.failure = Failure::kContextLost,
                 .detail = Fault::Detail("the process is exiting")};
  }

  void entering(Call call) override {
    if (gate_closed) sleep_for_ever();
    if (starting_ && call >= Call::kCuInit) get_ahead_of_exit_handlers();
    observer_.entering(call);
  }

  void learned(const DeviceFacts& facts) override { observer_.learned(facts); }

  [[noreturn]] static void sleep_for_ever() {
    --threads_inside;
    while (true) ::pause();
  }

  BackendObserver& observer_;
  bool starting_ = true;
  bool has_run_ = false;
  std::unique_ptr<Backend> backend_;
};

}  // namespace

BackendFactory stop_at_exit(BackendFactory make_backend) {
  return [make_backend = std::move(make_backend)](BackendObserver& observer) {
    return std::make_unique<GatedBackend>(make_backend, observer);
  };
}

bool process_is_exiting() { return gate_closed; }

}  // namespace denserun

#include "isolation/isolated_backend.hpp"

#include <algorithm>

namespace denserun {
namespace {

using namespace std::chrono_literals;

/// For a backend to release what it holds, and again for a killed one to vanish.
constexpr auto kGrace = 1s;

/// Falling asleep and being woken costs 10 to 20 microseconds, which is much of a small job. While
/// jobs end within this time, their answer is polled for.
constexpr auto kQuickJob = 100us;

}  // namespace

IsolatedBackend::IsolatedBackend(Connection connection, const Cancellation& cancellation)
    : connection_(std::move(connection)), cancellation_(cancellation) {}

IsolatedBackend::~IsolatedBackend() { stop(); }

std::optional<Fault> IsolatedBackend::start(Duration timeout) {
  send({Request::Kind::kStart, {}}, {}, timeout);
  return finish();
}

std::optional<Fault> IsolatedBackend::load(ModelId model, std::string_view model_file,
                                           Duration timeout) {
  send({Request::Kind::kLoad, {model}, model_file.size()}, model_file, timeout);
  return finish();
}

std::optional<Fault> IsolatedBackend::unload(ModelId model, Duration timeout) {
  send({Request::Kind::kUnload, {model}}, {}, timeout);
  return finish();
}

void IsolatedBackend::submit(const Job& job, Duration timeout) {
  send({Request::Kind::kRun, job}, {}, timeout);
}

bool IsolatedBackend::wait(TimeLimit give_up) {
  while (in_flight_ && was_quick_ && steady_now() < submitted_ + kQuickJob) {
    if (connection_.channel.await({submitted_})) receive_reply();
  }
  while (in_flight_) {
    const TimePoint timeout = submitted_ + timeout_;
    const bool impatient = give_up && *give_up < timeout;
    if (connection_.channel.await({impatient ? *give_up : timeout, &cancellation_})) {
      receive_reply();
    } else if (impatient) {
      return false;
    } else {
      check(Transfer::kTimedOut);
    }
  }
  was_quick_ = steady_now() < submitted_ + kQuickJob;
  return true;
}

bool IsolatedBackend::stop() {
  Enclosure& enclosure = *connection_.enclosure;
  connection_.channel.hang_up();
  if (std::exchange(stopped_, true)) return enclosure.wait_until_gone(steady_now());
  if (in_flight_ || unresponsive_) enclosure.kill();
  if (enclosure.wait_until_gone(steady_now() + kGrace)) return true;
  enclosure.kill();
  return enclosure.contains_damage() && enclosure.wait_until_gone(steady_now() + kGrace);
}

void IsolatedBackend::send(const Request& request, std::string_view payload, Duration timeout) {
  if (fault_ && is_fatal(fault_->failure)) return;
  submitted_ = steady_now();
  timeout_ = timeout;
  in_flight_ = true;
  fault_.reset();
  memory().noticeboard().hand_over();
  if (check(connection_.channel.send(bytes_of(request), patience()))) {
    check(connection_.channel.send(payload, patience()));
  }
}

std::optional<Fault> IsolatedBackend::finish() {
  wait(std::nullopt);
  return fault_;
}

void IsolatedBackend::receive_reply() {
  const auto receive = [&](auto& message) {
    return check(connection_.channel.receive(bytes_of(message), patience()));
  };
  Reply reply{};
  if (!receive(reply)) return;
  memory().noticeboard().hand_over();
  if (reply == Reply::kDone) {
    in_flight_ = false;
  } else if (reply == Reply::kFacts) {
    if (DeviceFacts facts; receive(facts)) facts_ = facts;
    facts_.is_in_worker = enclosure().contains_damage();
  } else if (Fault fault; reply != Reply::kFault || receive(fault)) {
    // A library that scribbles over the worker can make it say anything.
    const bool intelligible = reply == Reply::kFault && fault.failure <= Failure::kCrash;
    fault_ = intelligible ? fault
                          : Fault{.failure = Failure::kCrash,
                                  .detail = Fault::Detail("the worker's reply made no sense")};
    in_flight_ = false;
  }
}

bool IsolatedBackend::check(Transfer transfer) {
  if (transfer == Transfer::kDone) return true;
  Fault fault{.failure = Failure::kCrash, .call = connection_.memory->noticeboard().call};
  // A child that the host forked at the wrong moment can keep a dead worker's channel open.
  if (transfer == Transfer::kTimedOut && !connection_.enclosure->wait_until_gone(steady_now())) {
    fault.failure = Failure::kTimeout;
    fault.waited_ms = static_cast<std::uint64_t>(timeout_ / 1ms);
    unresponsive_ = true;
  } else {
    connection_.enclosure->explain_death(fault);
  }
  fault_ = fault;
  in_flight_ = false;
  return false;
}

}  // namespace denserun

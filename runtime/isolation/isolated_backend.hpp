#pragma once

#include <string_view>

#include "backend/backend.hpp"
#include "isolation/connection.hpp"
#include "isolation/protocol.hpp"

namespace denserun {

/// A Backend on another thread or in another process, as seen from the host. Every wait is bounded:
/// silence becomes a timeout Fault and death a crash Fault. After a fatal one, every request gets
/// that same Fault. One thread may use it at a time.
///
/// A request is submitted and then waited for, so that one thread can stop waiting for the answer
/// and another collect it.
class IsolatedBackend {
 public:
  /// Cancelling makes every wait time out.
  IsolatedBackend(Connection connection, const Cancellation& cancellation);
  IsolatedBackend(const IsolatedBackend&) = delete;
  IsolatedBackend& operator=(const IsolatedBackend&) = delete;
  ~IsolatedBackend();

  std::optional<Fault> start(Duration timeout);
  std::optional<Fault> load(ModelId model, std::string_view model_file, Duration timeout);
  std::optional<Fault> unload(ModelId model, Duration timeout);

  /// The job's inputs must be in the staging memory. Its `timeout` runs from now.
  void submit(const Job& job, Duration timeout);
  /// Whether the job has ended, one way or another, by `give_up`.
  bool wait(TimeLimit give_up);
  /// How it ended. REQUIRES: wait() returned true.
  [[nodiscard]] const std::optional<Fault>& fault() const { return fault_; }

  /// Asks it to end, killing it if it does not. Returns whether it is gone. Only the first call
  /// waits.
  bool stop();

  [[nodiscard]] SharedMemory& memory() const { return *connection_.memory; }
  [[nodiscard]] const DeviceFacts& facts() const { return facts_; }
  [[nodiscard]] const Enclosure& enclosure() const { return *connection_.enclosure; }

 private:
  void send(const Request& request, std::string_view payload, Duration timeout);
  std::optional<Fault> finish();
  void receive_reply();
  /// Returns whether the transfer went through, and ends the request if it did not.
  bool check(Transfer transfer);
  [[nodiscard]] Patience patience() const { return {submitted_ + timeout_, &cancellation_}; }

  Connection connection_;
  const Cancellation& cancellation_;
  DeviceFacts facts_;
  TimePoint submitted_;
  Duration timeout_{};
  bool in_flight_ = false;
  bool was_quick_ = false;
  bool unresponsive_ = false;
  bool stopped_ = false;
  std::optional<Fault> fault_;
};

}  // namespace denserun

#pragma once

#include <atomic>
#include <span>
#include <type_traits>
#include <utility>

#include "support/descriptor.hpp"
#include "support/time.hpp"

namespace denserun {

/// Ends waits from another thread, once and for all.
class Cancellation {
 public:
  Cancellation();

  void cancel();
  [[nodiscard]] bool cancelled() const { return cancelled_; }
  [[nodiscard]] int descriptor() const { return event_.get(); }

 private:
  Descriptor event_;
  std::atomic<bool> cancelled_ = false;
};

/// A timeout that counts only the time spent waiting, and that in short slices. So if the host is
/// stopped together with its worker, as by a container's pause, at most one slice is lost.
class WaitBudget {
 public:
  explicit WaitBudget(Duration total, const Cancellation* cancellation = nullptr)
      : total_(total), cancellation_(cancellation) {}

  [[nodiscard]] Duration total() const { return total_; }
  [[nodiscard]] Duration spent() const { return spent_; }
  [[nodiscard]] bool is_spent() const {
    return spent_ >= total_ || (cancellation_ != nullptr && cancellation_->cancelled());
  }

  /// Waits for `event` on the descriptor, until the budget is spent or `give_up` comes. It always
  /// looks once. Returns whether the event came.
  bool wait_for(int descriptor, short event, TimeLimit give_up = std::nullopt);

 private:
  Duration total_;
  const Cancellation* cancellation_;
  Duration spent_{};
};

/// A cancelled wait counts as timed out.
enum class Transfer { kDone, kClosed, kTimedOut };

/// One end of a byte stream between two threads or processes. It never raises SIGPIPE, and it
/// learns of the other end's death by reading its end.
class Channel {
 public:
  explicit Channel(Descriptor socket) : socket_(std::move(socket)) {}
  static std::pair<Channel, Channel> make_pair();

  /// With no budget, these wait for ever.
  [[nodiscard]] Transfer send(std::span<const char> bytes, WaitBudget* budget = nullptr) const;
  [[nodiscard]] Transfer receive(std::span<char> bytes, WaitBudget* budget = nullptr) const;

  /// Whether there is something to receive, or an end, within the budget and before `give_up`.
  [[nodiscard]] bool await(WaitBudget& budget, TimeLimit give_up) const;

  /// Ends the stream even if a forked child still holds a copy of this end.
  void hang_up() const;

  [[nodiscard]] int descriptor() const { return socket_.get(); }

 private:
  Descriptor socket_;
};

template <class Plain>
auto bytes_of(Plain& message) {
  static_assert(std::is_trivially_copyable_v<Plain>);
  using Byte = std::conditional_t<std::is_const_v<Plain>, const char, char>;
  return std::span<Byte>(reinterpret_cast<Byte*>(&message), sizeof message);
}

}  // namespace denserun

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

/// How long to wait. By default, for ever.
struct Patience {
  TimeLimit until;
  const Cancellation* cancellation = nullptr;
};

/// A cancelled wait counts as timed out.
enum class Transfer { kDone, kClosed, kTimedOut };

/// One end of a byte stream between two threads or processes. It never raises SIGPIPE, and it
/// learns of the other end's death by reading its end.
class Channel {
 public:
  explicit Channel(Descriptor socket) : socket_(std::move(socket)) {}
  static std::pair<Channel, Channel> make_pair();

  [[nodiscard]] Transfer send(std::span<const char> bytes, Patience patience = {}) const;
  [[nodiscard]] Transfer receive(std::span<char> bytes, Patience patience = {}) const;

  /// Whether there is something to receive, or an end, before patience runs out.
  [[nodiscard]] bool await(Patience patience) const;

  /// Ends the stream even if a forked child still holds a copy of this end.
  void hang_up() const;

  [[nodiscard]] int descriptor() const { return socket_.get(); }

 private:
  [[nodiscard]] bool ready(short event, Patience patience) const;

  Descriptor socket_;
};

template <class Plain>
auto bytes_of(Plain& message) {
  static_assert(std::is_trivially_copyable_v<Plain>);
  using Byte = std::conditional_t<std::is_const_v<Plain>, const char, char>;
  return std::span<Byte>(reinterpret_cast<Byte*>(&message), sizeof message);
}

}  // namespace denserun

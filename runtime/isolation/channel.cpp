#include "isolation/channel.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>

#include "isolation/system_call.hpp"

namespace denserun {
namespace {

timespec time_left_until(TimePoint limit) {
  const TimePoint now = steady_now();
  const auto nanoseconds = std::chrono::nanoseconds(std::max(limit, now) - now).count();
  return {nanoseconds / std::nano::den, nanoseconds % std::nano::den};
}

bool is_unbounded(Patience patience) { return !patience.until && patience.cancellation == nullptr; }

/// Repeats `move_some` until all of `bytes` has gone through, waiting whenever it would block.
template <class Byte>
Transfer transfer(std::span<Byte> bytes, Patience patience, auto move_some, auto wait) {
  const int flags = is_unbounded(patience) ? 0 : MSG_DONTWAIT;
  while (!bytes.empty()) {
    const ssize_t count = uninterrupted([&] { return move_some(bytes, flags); });
    if (count > 0) {
      bytes = bytes.subspan(static_cast<std::size_t>(count));
    } else if (count == 0 || errno != EAGAIN) {
      return Transfer::kClosed;
    } else if (!wait()) {
      return Transfer::kTimedOut;
    }
  }
  return Transfer::kDone;
}

}  // namespace

Cancellation::Cancellation() : event_(adopt(::eventfd(0, EFD_CLOEXEC), "eventfd")) {}

void Cancellation::cancel() {
  cancelled_ = true;
  ::eventfd_write(event_.get(), 1);
}

std::pair<Channel, Channel> Channel::make_pair() {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw_errno("socketpair");
  }
  Descriptor first(ends[0]);
  Descriptor second(ends[1]);
  return {Channel(lift(std::move(first))), Channel(lift(std::move(second)))};
}

Transfer Channel::send(std::span<const char> bytes, Patience patience) const {
  const auto send_some = [&](std::span<const char> rest, int flags) {
    return ::send(socket_.get(), rest.data(), rest.size(), flags | MSG_NOSIGNAL);
  };
  return transfer(bytes, patience, send_some, [&] { return ready(POLLOUT, patience); });
}

Transfer Channel::receive(std::span<char> bytes, Patience patience) const {
  const auto receive_some = [&](std::span<char> rest, int flags) {
    return ::recv(socket_.get(), rest.data(), rest.size(), flags);
  };
  return transfer(bytes, patience, receive_some, [&] { return await(patience); });
}

bool Channel::await(Patience patience) const { return ready(POLLIN, patience); }

void Channel::hang_up() const { ::shutdown(socket_.get(), SHUT_RDWR); }

bool Channel::ready(short event, Patience patience) const {
  const int cancel = patience.cancellation == nullptr ? -1 : patience.cancellation->descriptor();
  std::array watched{pollfd{socket_.get(), event, 0}, pollfd{cancel, POLLIN, 0}};
  uninterrupted([&] {
    const timespec left = patience.until ? time_left_until(*patience.until) : timespec{};
    return ::ppoll(watched.data(), watched.size(), patience.until ? &left : nullptr, nullptr);
  });
  return watched[0].revents != 0;
}

}  // namespace denserun

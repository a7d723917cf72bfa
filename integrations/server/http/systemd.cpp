#include "http/systemd.hpp"

#include <cstdlib>

#include "http/boost.hpp"

namespace denserun::server {

void tell_systemd(std::string_view state) try {
  const char* variable = std::getenv("NOTIFY_SOCKET");
  if (variable == nullptr) return;
  std::string address = variable;
  if (address.starts_with('@')) address[0] = '\0';
  asio::io_context context;
  asio::local::datagram_protocol::socket socket(context, asio::local::datagram_protocol());
  socket.send_to(asio::buffer(state), address, MSG_DONTWAIT);
} catch (const boost::system::system_error&) {
  // systemd then gives up waiting, and says so itself.
}

}  // namespace denserun::server

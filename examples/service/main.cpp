// An HTTP service for one model. docs/deployment.md is its manual.

#include <httplib.h>
#include <unistd.h>

#include <charconv>
#include <csignal>
#include <denserun/denserun.hpp>
#include <future>
#include <iostream>

#include "predictor.hpp"
#include "routes.hpp"

namespace service {
namespace {

using namespace std::chrono_literals;

constexpr const char* kUsage =
    "usage: service MODEL [--policy FILE] [--host ADDRESS] [--port PORT] [--max-request BYTES] "
    "[--connections COUNT]";

struct Options {
  std::string model;
  std::string policy;
  std::string host = "127.0.0.1";
  std::uint16_t port = 8080;  ///< Zero for any that is free.
  std::size_t max_request = std::size_t{1} << 20;
  std::uint16_t connections = 256;  ///< Each holds a thread while it is open.
};

void say(const std::string& message) { std::cerr << "service: " + message + '\n'; }

template <class Number>
void read_number(const std::string& option, const std::string& text, Number& number, int least) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || *end != '\0' || number < static_cast<Number>(least))
    throw std::invalid_argument(option + " cannot be \"" + text + '"');
}

Options parse_options(const std::vector<std::string>& words) {
  if (words.size() % 2 == 0 || words[0][0] == '-') throw std::invalid_argument(kUsage);
  Options options{words[0]};
  for (std::size_t i = 1; i < words.size(); i += 2) {
    const std::string& option = words[i];
    const std::string& value = words[i + 1];
    if (option == "--policy") {
      options.policy = value;
    } else if (option == "--host") {
      options.host = value;
    } else if (option == "--port") {
      read_number(option, value, options.port, 0);
    } else if (option == "--max-request") {
      read_number(option, value, options.max_request, 1);
    } else if (option == "--connections") {
      read_number(option, value, options.connections, 1);
    } else {
      throw std::invalid_argument(kUsage);
    }
  }
  return options;
}

denserun::Policy read_policy(const Options& options) {
  return options.policy.empty() ? denserun::Policy() : denserun::Policy::load(options.policy);
}

void bind_port(httplib::Server& server, const Options& options) {
  const auto listener = std::make_shared<int>(-1);
  // In place of SO_REUSEPORT, with which a second service would quietly share the port.
  server.set_socket_options([listener](int socket) {
    const int on = 1;
    ::setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
    *listener = socket;
  });
  int port = options.port;
  if (port == 0) {
    port = server.bind_to_any_port(options.host);
  } else if (!server.bind_to_port(options.host, port)) {
    port = -1;
  }
  // cpp-httplib's own backlog is 5, which costs a burst of clients a second.
  if (port < 0 || ::listen(*listener, SOMAXCONN) != 0) {
    const std::string reason =
        *listener < 0 ? "no such address" : std::generic_category().message(errno);
    throw std::runtime_error("cannot listen on " + options.host + ':' +
                             std::to_string(options.port) + ": " + reason);
  }
  say("listening on http://" + options.host + ':' + std::to_string(port));
}

void set_up_connections(httplib::Server& server, std::size_t connections) {
  server.new_task_queue = [connections] { return new httplib::ThreadPool(connections); };
  server.set_tcp_nodelay(true);
  server.set_keep_alive_max_count(1000);
  server.set_keep_alive_timeout(2);  // An idle connection delays a stop by this many seconds.
}

void reload(const denserun::Runtime& runtime, const Options& options) try {
  runtime.reload(read_policy(options));
  say("policy reloaded");
} catch (const denserun::Error& error) {
  say(std::string("keeping the old policy: ") + error.what());
}

/// Blocks the signals for every thread that is started later, so that sigwait can take them.
sigset_t block_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGHUP, SIGINT, SIGTERM}) sigaddset(&signals, signal);
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

void serve(const Options& options) {
  const sigset_t signals = block_signals();
  const denserun::Runtime runtime(read_policy(options));
  const Predictor predictor(runtime, options.model);
  httplib::Server server;
  add_routes(server, runtime, predictor, options.max_request);
  set_up_connections(server, options.connections);
  bind_port(server, options);

  std::future<bool> listener = std::async(std::launch::async, [&server] {
    const bool was_stopped = server.listen_after_bind();
    if (!was_stopped) ::kill(::getpid(), SIGTERM);
    return was_stopped;
  });
  // stop() does nothing until the server runs.
  while (!server.is_running() && listener.wait_for(1ms) == std::future_status::timeout) continue;
  for (int signal = 0; ::sigwait(&signals, &signal) == 0 && signal == SIGHUP;)
    reload(runtime, options);

  server.stop();
  say("stopping, once the requests that have begun are answered");
  if (!listener.get()) throw std::runtime_error("cannot accept connections");
}

}  // namespace
}  // namespace service

int main(int argc, char** argv) try {
  service::serve(service::parse_options({argv + 1, argv + argc}));
} catch (const std::exception& error) {
  service::say(error.what());
  return 2;
}

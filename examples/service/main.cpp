// An HTTP service for one model. docs/deployment.md is its manual.

#include <httplib.h>
#include <unistd.h>

#include <charconv>
#include <csignal>
#include <denserun/denserun.hpp>
#include <future>
#include <iostream>

#include "predictor.hpp"

namespace service {
namespace {

using httplib::Request;
using httplib::Response;
using namespace std::chrono_literals;

constexpr const char* kUsage =
    "usage: service MODEL [--policy FILE] [--host ADDRESS] [--port PORT] [--max-request BYTES]";
constexpr const char* kJson = "application/json";
/// Each open connection holds a thread.
constexpr std::size_t kConnections = 64;

struct Options {
  std::string model;
  std::string policy;
  std::string host = "127.0.0.1";
  std::uint16_t port = 8080;  ///< Zero for any that is free.
  std::size_t max_request = std::size_t{1} << 20;
};

void say(const std::string& message) { std::cerr << "service: " + message + '\n'; }

template <class Number>
void read_number(const std::string& option, const std::string& text, Number& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || *end != '\0')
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
      read_number(option, value, options.port);
    } else if (option == "--max-request") {
      read_number(option, value, options.max_request);
    } else {
      throw std::invalid_argument(kUsage);
    }
  }
  return options;
}

denserun::Policy read_policy(const Options& options) {
  return options.policy.empty() ? denserun::Policy() : denserun::Policy::load(options.policy);
}

void reply_error(Response& response, int status, const std::string& message) {
  response.status = status;
  response.set_content(error_json(message), kJson);
}

/// Counts the bytes as they come, since a chunked or compressed body does not declare its size.
void answer(const Predictor& predictor, std::size_t max_request, const Request& request,
            Response& response, const httplib::ContentReader& read) try {
  std::string body;
  bool too_large = false;
  const auto keep = [&](const char* data, std::size_t size) {
    too_large = body.size() + size > max_request;
    if (!too_large) body.append(data, size);
    return !too_large;
  };
  if (!request.is_multipart_form_data() && read(keep))
    return response.set_content(predictor.predict(body), kJson);

  response.set_header("Connection", "close");  // The rest of the body may be unread.
  if (too_large || response.status == 413) {
    reply_error(response, 413, "the request is over " + std::to_string(max_request) + " bytes");
  } else {
    reply_error(response, 400, "the request needs a whole body of JSON");
  }
} catch (const denserun::Error& error) {
  const bool callers_fault = error.code() == denserun::ErrorCode::kInvalidArgument;
  reply_error(response, callers_fault ? 400 : 503, error.what());
}

void add_routes(httplib::Server& server, const denserun::Runtime& runtime,
                const Predictor& predictor, std::size_t max_request) {
  server.set_payload_max_length(max_request);
  server.Post("/predict", [&predictor, max_request](const Request& request, Response& response,
                                                    const httplib::ContentReader& read) {
    answer(predictor, max_request, request, response, read);
  });
  // A restart helps only if nothing is served and the GPU cannot come back without one.
  server.Get("/livez", [&runtime](const Request&, Response& response) {
    const denserun::Health health = runtime.health();
    const bool stuck = health.state == denserun::State::kFailed && health.restart_required;
    response.status = stuck ? 503 : 200;
    response.set_content(stuck ? "restart required\n" : "ok\n", "text/plain");
  });
  // Degraded is ready: the CPU answers.
  server.Get("/readyz", [&runtime](const Request&, Response& response) {
    const denserun::Health health = runtime.health();
    response.status = health.models[0].serving == denserun::Serving::kNone ? 503 : 200;
    response.set_content(health.to_json(), kJson);
  });
  server.Get("/metrics", [&runtime](const Request&, Response& response) {
    response.set_content(runtime.health().to_prometheus(), "text/plain; version=0.0.4");
  });
}

void bind_port(httplib::Server& server, const Options& options) {
  server.new_task_queue = [] { return new httplib::ThreadPool(kConnections); };
  server.set_tcp_nodelay(true);
  server.set_keep_alive_max_count(1000);
  server.set_keep_alive_timeout(2);  // An idle connection delays a stop by this many seconds.
  // In place of SO_REUSEPORT, with which a second service would quietly share the port.
  server.set_socket_options([](int socket) {
    const int on = 1;
    ::setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
  });
  int port = options.port;
  if (port == 0) {
    port = server.bind_to_any_port(options.host);
  } else if (!server.bind_to_port(options.host, port)) {
    port = -1;
  }
  if (port < 0)
    throw std::runtime_error("cannot listen on " + options.host + ':' +
                             std::to_string(options.port));
  say("listening on http://" + options.host + ':' + std::to_string(port));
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

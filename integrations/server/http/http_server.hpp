#pragma once

#include <functional>
#include <memory>
#include <string>

#include "message.hpp"
#include "options.hpp"

namespace denserun::server {

/// All connections and the process's signals, on the one thread that runs it.
class HttpServer {
 public:
  struct Events {
    std::function<void()> on_hangup;  ///< SIGHUP.
    std::function<void()> on_stop;    ///< The first SIGTERM or SIGINT.
  };

  /// Takes the port, and refers to `options`. From now on a SIGHUP is kept for run(). Throws Error.
  explicit HttpServer(const Options& options);
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  ~HttpServer();

  /// Such as "http://127.0.0.1:8080".
  [[nodiscard]] std::string url() const;

  /// Serves until it is told to stop and has answered the requests that had begun. `on_ready` is
  /// called once that signal can be taken.
  void run(Handler& handler, const Events& events, const std::function<void()>& on_ready);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace denserun::server

#include "http/http_server.hpp"

#include <sys/resource.h>

#include "denserun/error.hpp"
#include "http/connection.hpp"
#include "support/text.hpp"

namespace denserun::server {
namespace {

using namespace std::chrono_literals;
using Tcp = asio::ip::tcp;

/// Raises the limit on open files as far as it may, and keeps some for models and the GPU's worker.
std::size_t files_for_connections() {
  constexpr rlim_t kKept = 128;
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
  ::getrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_cur - std::min(kKept, limit.rlim_cur / 2);
}

Tcp::acceptor listen_on(asio::io_context& context, const Options& options) try {
  const auto addresses = Tcp::resolver(context).resolve(options.host, cat(options.port),
                                                        Tcp::resolver::numeric_service);
  return {context, addresses.begin()->endpoint()};
} catch (const boost::system::system_error& error) {
  throw Error(ErrorCode::kIo, cat("cannot listen on ", options.host, ':', options.port, ": ",
                                  error.code().message()));
}

}  // namespace

class HttpServer::Impl {
 public:
  explicit Impl(const Options& options)
      : options_(options), acceptor_(listen_on(context_, options)) {}

  [[nodiscard]] std::string url() const {
    const Tcp::endpoint local = acceptor_.local_endpoint();
    const std::string address = local.address().to_string();
    return cat("http://", local.address().is_v6() ? cat('[', address, ']') : address, ':',
               local.port());
  }

  void run(Handler& handler, const Events& events, const std::function<void()>& on_ready) {
    all_.emplace(Connections{options_, handler});
    signals_.add(SIGTERM);
    signals_.add(SIGINT);
    await_signal(events);
    on_ready();
    while (!all_->is_stopping || !all_->waiting.empty() || all_->handling > 0) {
      try {
        if (!is_accepting_ && !all_->is_stopping) accept();
        context_.run_for(
            all_->is_stopping ? 5ms : std::min<Duration>(options_.client_timeout / 4, 250ms));
        close_overdue();
      } catch (const std::bad_alloc&) {
        // The connection that met it has been dropped, which also frees memory.
      }
    }
  }

 private:
  void await_signal(const Events& events) {
    signals_.async_wait([this, &events](SystemError error, int signal) {
      if (error) return;
      await_signal(events);
      if (all_->is_stopping) return;
      if (signal == SIGHUP) return events.on_hangup();
      all_->is_stopping = true;
      events.on_stop();
      stop_listening();
    });
  }

  /// After an error, such as having no file to spare, the loop in run() tries again.
  void accept() {
    acceptor_.async_accept(context_, [this](SystemError error, Socket socket) {
      is_accepting_ = false;
      if (error) return;
      if (!all_->is_stopping) accept();
      admit(std::move(socket));
    });
    is_accepting_ = true;
  }

  /// Clients that the kernel has let in may have sent their requests already.
  void stop_listening() {
    SystemError error;
    acceptor_.non_blocking(true, error);
    for (int left = Tcp::acceptor::max_listen_connections; !error && left > 0; --left) {
      Socket socket = acceptor_.accept(context_, error);
      if (!error) admit(std::move(socket));
    }
    acceptor_.close(error);
  }

  void admit(Socket socket) {
    make_room();
    Connection::start(std::move(socket), *all_);
  }

  /// A new connection, which may be a probe's, takes the place of the one that has waited longest.
  void make_room() {
    const std::size_t waiting = all_->waiting.size();
    if (waiting > 0 && (waiting >= options_.connections || waiting + all_->handling >= most_files_))
      all_->waiting.front().connection->close();
  }

  void close_overdue() {
    const TimePoint oldest = steady_now() - options_.client_timeout;
    for (auto next = all_->waiting.begin(); next != all_->waiting.end();) {
      const auto [connection, since] = *next++;
      if (since < oldest || (all_->is_stopping && connection->is_idle())) connection->close();
    }
  }

  const Options& options_;
  const std::size_t most_files_ = files_for_connections();
  std::optional<Connections> all_;  // It outlasts the context, which may hold the last connections.
  asio::io_context context_{1};
  asio::signal_set signals_{context_, SIGHUP};
  Tcp::acceptor acceptor_;
  bool is_accepting_ = false;
};

HttpServer::HttpServer(const Options& options) : impl_(std::make_unique<Impl>(options)) {}
HttpServer::~HttpServer() = default;

std::string HttpServer::url() const { return impl_->url(); }

void HttpServer::run(Handler& handler, const Events& events,
                     const std::function<void()>& on_ready) {
  impl_->run(handler, events, on_ready);
}

}  // namespace denserun::server

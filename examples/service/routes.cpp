#include "routes.hpp"

#include <optional>

namespace service {
namespace {

using httplib::ContentReader;
using httplib::Request;
using httplib::Response;

constexpr const char* kJson = "application/json";

void refuse(Response& response, int status, const std::string& message) {
  response.status = status;
  response.set_content(error_json(message), kJson);
}

/// For a body that is unread, which cpp-httplib would take for further requests. It ignores the
/// header, but hangs up when a content provider fails.
void refuse_and_hang_up(Response& response, int status, const std::string& message) {
  const std::string body = error_json(message);
  response.status = status;
  response.set_header("Connection", "close");
  response.set_content_provider(body.size(), kJson,
                                [body](std::size_t, std::size_t, httplib::DataSink& sink) {
                                  sink.write(body.data(), body.size());
                                  return false;
                                });
}

/// Returns nothing if it has refused. It counts the bytes as they come, since a chunked or
/// compressed body does not declare its size, and reads to the end, so that the client hears why.
std::optional<std::string> read_body(std::size_t max_request, const Request& request,
                                     Response& response, const ContentReader& read) {
  std::string body;
  bool too_large = false;
  const auto keep = [&](const char* data, std::size_t size) {
    too_large = too_large || body.size() + size > max_request;
    if (!too_large) body.append(data, size);
    return true;
  };
  const bool is_whole = !request.is_multipart_form_data() && read(keep);
  if (is_whole && !too_large) return body;

  if (too_large || response.status == 413) {
    refuse_and_hang_up(response, 413,
                       "the request is over " + std::to_string(max_request) + " bytes");
  } else {
    refuse_and_hang_up(response, 400, "the request needs a whole body of JSON");
  }
  return std::nullopt;
}

void predict(const Predictor& predictor, const std::string& body, Response& response) try {
  response.set_content(predictor.predict(body), kJson);
} catch (const denserun::Error& error) {
  const bool callers_fault = error.code() == denserun::ErrorCode::kInvalidArgument;
  refuse(response, callers_fault ? 400 : 503, error.what());
}

/// Takes every request that has a body, since cpp-httplib would buffer an unrouted one whole.
void add_prediction(httplib::Server& server, const Predictor& predictor, std::size_t max_request) {
  server.set_payload_max_length(max_request);
  server.set_pre_routing_handler([](const Request& request, Response& response) {
    if (request.method == "POST" || request.method == "GET" || request.method == "HEAD")
      return httplib::Server::HandlerResponse::Unhandled;
    response.set_header("Allow", "GET, HEAD, POST");
    refuse_and_hang_up(response, 405, "use GET or POST");
    return httplib::Server::HandlerResponse::Handled;
  });
  server.Post(R"([\s\S]*)", [&predictor, max_request](const Request& request, Response& response,
                                                      const ContentReader& read) {
    const std::optional<std::string> body = read_body(max_request, request, response, read);
    if (!body) return;
    if (request.path != "/predict") return refuse(response, 404, "only /predict takes a POST");
    predict(predictor, *body, response);
  });
}

void add_health(httplib::Server& server, const denserun::Runtime& runtime) {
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

}  // namespace

void add_routes(httplib::Server& server, const denserun::Runtime& runtime,
                const Predictor& predictor, std::size_t max_request) {
  add_prediction(server, predictor, max_request);
  add_health(server, runtime);
}

}  // namespace service

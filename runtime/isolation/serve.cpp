#include "isolation/serve.hpp"

#include <string>

#include "isolation/protocol.hpp"
#include "model/model_file.hpp"

namespace denserun {
namespace {

class Server final : public Witness {
 public:
  Server(const Channel& channel, const SharedMemory& memory) : channel_(channel), memory_(memory) {}

  void entering(Call call) override {
    memory_.noticeboard().call.store(call, std::memory_order_relaxed);
  }

  void learned(const DeviceFacts& facts) override {
    send(Reply::kFacts);
    send(facts);
  }

  /// Returns whether there may be another request.
  bool answer_next(Backend& backend) {
    Request request;
    if (channel_.receive(bytes_of(request)) != Transfer::kDone) return false;
    memory_.noticeboard().hand_over();
    const std::optional<Fault> fault = perform(backend, request);
    entering(Call::kNone);
    memory_.noticeboard().hand_over();
    send(fault ? Reply::kFault : Reply::kDone);
    if (!fault) return true;
    send(*fault);
    return request.kind != Request::Kind::kStart && !is_fatal(fault->failure);
  }

 private:
  /// If the other side has gone, the next receive finds that out.
  void send(const auto& message) const { static_cast<void>(channel_.send(bytes_of(message))); }

  [[nodiscard]] Graph receive_graph(std::size_t size) const {
    std::string bytes(size, '\0');
    if (channel_.receive(bytes) != Transfer::kDone) throw std::runtime_error("the model was cut");
    return decode_model_file(bytes).graph;
  }

  std::optional<Fault> perform(Backend& backend, const Request& request) const try {
    switch (request.kind) {
      case Request::Kind::kStart:
        return backend.start();
      case Request::Kind::kLoad:
        return backend.load(request.job.model, receive_graph(request.model_bytes));
      case Request::Kind::kRun:
        return backend.run(request.job, memory_.staging());
      case Request::Kind::kUnload:
        backend.unload(request.job.model);
    }
    return std::nullopt;
  } catch (const std::exception& error) {
    return Fault{.failure = Failure::kCrash, .detail = Fault::Detail(error.what())};
  }

  const Channel& channel_;
  const SharedMemory& memory_;
};

}  // namespace

void serve(const Channel& channel, const SharedMemory& memory, const BackendFactory& make_backend) {
  Server server(channel, memory);
  const std::unique_ptr<Backend> backend = make_backend(server);
  while (server.answer_next(*backend)) {
  }
}

}  // namespace denserun

#include "backend/fault_injector.hpp"

#include <unistd.h>

#include <csignal>

#include "backend/staging.hpp"

namespace denserun {
namespace {

constexpr int kIllegalAddress = 700;
constexpr int kCublasExecutionFailed = 13;

class FaultInjector final : public Backend {
 public:
  FaultInjector(Failure failure, std::unique_ptr<Backend> backend)
      : failure_(failure), backend_(std::move(backend)) {}

  std::optional<Fault> start() override {
    if (failure_ != Failure::kInitFailed) return backend_->start();
    return faked(Call::kCublasCreate, status::kCublasNotInitialized);
  }

  std::optional<Fault> load(ModelId model, DeviceGraph graph) override {
    graph_ = graph;
    return backend_->load(model, std::move(graph));
  }

  std::optional<Fault> run(const JobSpec& job, std::span<float> staging) override {
    if (job.is_probe && !rows_that_fit_) return backend_->run(job, staging);
    if (!rows_that_fit_) rows_that_fit_ = job.rows / 4;
    if (failure_ == Failure::kCrash) static_cast<void>(std::raise(SIGKILL));
    while (failure_ == Failure::kTimeout) ::pause();
    if (failure_ == Failure::kLaunchFailed)
      return faked(Call::kCublasSgemm, kCublasExecutionFailed);
    if (failure_ == Failure::kContextLost) return faked(Call::kCuEventSynchronize, kIllegalAddress);
    if (failure_ == Failure::kOutOfMemory && job.rows > *rows_that_fit_)
      return faked(Call::kCudaMalloc, status::kOutOfMemory);

    const std::optional<Fault> fault = backend_->run(job, staging);
    if (failure_ == Failure::kWrongResult) spoil(Staging(staging, graph_, job.rows));
    return fault;
  }

  void unload(ModelId model) override { backend_->unload(model); }

 private:
  [[nodiscard]] Fault faked(Call call, int status) const {
    return {
        .failure = failure_, .call = call, .status = status, .detail = Fault::Detail("a drill")};
  }

  void spoil(const Staging& staging) const {
    for (std::size_t i = 0; i < graph_.outputs().size(); ++i) {
      for (float& value : staging.output(i)) value = value < 0 ? 1000 - value : -1000 - value;
    }
  }

  Failure failure_;
  std::unique_ptr<Backend> backend_;
  DeviceGraph graph_;
  std::optional<std::uint64_t> rows_that_fit_;  // Known from the first job that is a caller's.
};

}  // namespace

BackendFactory inject_failure(Failure failure, BackendFactory make_backend) {
  return [failure, make_backend = std::move(make_backend)](BackendObserver& observer) {
    return std::make_unique<FaultInjector>(failure, make_backend(observer));
  };
}

}  // namespace denserun

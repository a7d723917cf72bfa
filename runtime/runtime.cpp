#include "denserun/runtime.hpp"

#include <unistd.h>

#include <system_error>

#include "launch.hpp"
#include "model_impl.hpp"
#include "policy_impl.hpp"
#include "session_impl.hpp"
#include "support/hash.hpp"
#include "support/text.hpp"

namespace denserun {
namespace {

/// For jitter and spot checks, which only need to differ among boxes and among runs.
std::uint32_t make_seed() {
  const auto now = std::chrono::system_clock::now().time_since_epoch().count();
  return static_cast<std::uint32_t>(hash_bytes(cat(now, ' ', ::getpid())));
}

[[noreturn]] void throw_exhausted(const std::system_error& error) {
  throw Error(ErrorCode::kResourceExhausted, cat("cannot set up the runtime: ", error.what()));
}

}  // namespace

struct Runtime::Impl {
  std::shared_ptr<Engine> engine;
};

Runtime::Runtime() : Runtime(Policy()) {}

Runtime::Runtime(const Policy& policy) try : impl_(std::make_shared<Impl>()) {
  impl_->engine = Engine::make({.settings = policy.impl_->effective.settings,
                                .policy_hash = to_hex(hash_bytes(policy.to_toml())),
                                .launch = CudaLauncher(),
                                .clock = std::make_shared<Clock>(),
                                .log_sink = {},
                                .seed = make_seed()});
  for (const std::string& warning : policy.warnings()) {
    impl_->engine->log().write(Log::Level::kWarning, warning);
  }
} catch (const std::system_error& error) {
  throw_exhausted(error);
}

Session Runtime::open(const Model& model, const SessionOptions& options) const try {
  std::shared_ptr<const ModelFile> file(model.impl_, &model.impl_->contents);
  auto served = impl_->engine->open(std::move(file), model.hash(), options);
  return Session(std::make_unique<Session::Impl>(impl_->engine, std::move(served)));
} catch (const std::system_error& error) {
  throw_exhausted(error);
}

Health Runtime::health() const { return impl_->engine->health(); }

}  // namespace denserun

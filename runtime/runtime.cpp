#include "denserun/runtime.hpp"

#include <system_error>

#include "internals.hpp"
#include "launch.hpp"
#include "session_impl.hpp"
#include "support/text.hpp"

namespace denserun {
namespace {

[[noreturn]] void throw_exhausted(const std::system_error& error) {
  throw Error(ErrorCode::kResourceExhausted, cat("cannot set up the runtime: ", error.what()));
}

}  // namespace

struct Runtime::Impl {
  std::shared_ptr<Engine> engine;
};

Runtime::Runtime() : Runtime(Policy()) {}

Runtime::Runtime(const Policy& policy, RuntimeOptions options) try
    : impl_(std::make_shared<Impl>()) {
  Engine::Wiring wiring = real_wiring(Internals::settings_of(policy));
  wiring.callbacks = std::move(options);
  impl_->engine = Engine::make(std::move(wiring));
  for (const std::string& warning : policy.warnings()) {
    impl_->engine->log().write(LogLevel::kWarning, warning);
  }
} catch (const std::system_error& error) {
  throw_exhausted(error);
}

Session Runtime::open(const Model& model, const SessionOptions& options) const try {
  auto served = impl_->engine->open(Internals::file_of(model), model.hash(), options);
  return Session(std::make_unique<Session::Impl>(impl_->engine, std::move(served)));
} catch (const std::system_error& error) {
  throw_exhausted(error);
}

Health Runtime::health() const { return impl_->engine->health(); }

}  // namespace denserun

#include "api/internals.hpp"
#include "api/session_impl.hpp"
#include "scheduler/request.hpp"

namespace denserun {
namespace {

/// Made in advance, because making one takes memory. Copying one does not. It is never destroyed,
/// so that a Session in a static can still use it.
const Error& out_of_memory() {
  static const Error* const error = new Error(ErrorCode::kResourceExhausted, "out of memory");
  return *error;
}

}  // namespace

Session::Session(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) { out_of_memory(); }
Session::Session(Session&& other) noexcept = default;
Session& Session::operator=(Session&& other) noexcept = default;
Session::~Session() = default;

Outcome Session::run(const Inputs& inputs, const Outputs& outputs, const Deadline& deadline) const
    try {
  const CurrentModel::Use model(impl_->model);
  return answer(*impl_->engine, *model, {inputs.data(), inputs.size()},
                {outputs.data(), outputs.size()}, deadline);
} catch (const std::bad_alloc&) {
  throw Error(out_of_memory());
}

RunResult Session::try_run(const Inputs& inputs, const Outputs& outputs,
                           const Deadline& deadline) const noexcept try {
  return {run(inputs, outputs, deadline), std::nullopt};
} catch (const Error& error) {
  return {{}, error};
}

Cost Session::cost(std::size_t rows) const {
  return CurrentModel::Use(impl_->model)->cost_of(rows);
}

void Session::replace(const Model& model) const try {
  impl_->model.replace(Internals::loaded_form(model), model.hash());
} catch (const std::bad_alloc&) {
  throw Error(out_of_memory());
} catch (const std::system_error& error) {
  throw Error(ErrorCode::kResourceExhausted, error.what());
}

bool Session::wait_ready(const std::optional<std::chrono::milliseconds>& timeout) const {
  return impl_->model.wait_until_ready(timeout ? limit_after(*timeout) : std::nullopt);
}

}  // namespace denserun

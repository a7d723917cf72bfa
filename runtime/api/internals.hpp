#pragma once

#include "api/model_impl.hpp"
#include "api/policy_impl.hpp"
#include "denserun/runtime.hpp"

namespace denserun {

/// What the library may see of its own public classes.
struct Internals {
  static std::shared_ptr<const ModelFile> file_of(const Model& model) {
    return {model.impl_, &model.impl_->contents};
  }
  static std::shared_ptr<const ModelFile> core_of(const Model& model) {
    return model.impl_->intake.core_of(file_of(model));
  }

  static const Settings& settings_of(const Policy& policy) {
    return policy.impl_->effective.settings;
  }
  static Session::Impl& impl_of(const Session& session) { return *session.impl_; }
};

}  // namespace denserun

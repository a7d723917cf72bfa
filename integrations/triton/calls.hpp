#pragma once

// Between Triton's failures and exceptions.

#include <memory>
#include <stdexcept>

#include "support/reject.hpp"
#include "triton_api.hpp"

namespace denserun::triton {

/// For a call after whose failure there is nothing to be done.
inline void ignore(Failure* failure) {
  if (failure != nullptr) TRITONSERVER_ErrorDelete(failure);
}

struct Delete {
  void operator()(Failure* failure) const { TRITONSERVER_ErrorDelete(failure); }
  void operator()(Parameter* parameter) const { TRITONSERVER_ParameterDelete(parameter); }
  void operator()(Message* message) const { ignore(TRITONSERVER_MessageDelete(message)); }
  void operator()(Metric* metric) const { ignore(TRITONSERVER_MetricDelete(metric)); }
};

template <class Object>
using Owned = std::unique_ptr<Object, Delete>;

inline void check(Failure* result) {
  if (const Owned<Failure> failure{result})
    throw std::runtime_error(TRITONSERVER_ErrorMessage(result));
}

/// What a function of Triton's tells of an object.
template <class Object, class Result>
Result get(Failure* (*function)(Object*, Result*), Object* object) {
  Result result{};
  check(function(object, &result));
  return result;
}

/// Runs `work`, and returns what it has thrown, or null.
inline Owned<Failure> failure_of(const auto& work) noexcept try {
  work();
  return nullptr;
} catch (const Error& error) {
  const bool may_pass =
      error.code() == ErrorCode::kGpuUnavailable || error.code() == ErrorCode::kResourceExhausted;
  return Owned<Failure>(TRITONSERVER_ErrorNew(
      may_pass ? FailureCode::kUnavailable : FailureCode::kInvalidArgument, error.what()));
} catch (const std::exception& error) {
  return Owned<Failure>(TRITONSERVER_ErrorNew(FailureCode::kInternal, error.what()));
}

inline void log(Severity severity, const std::string& message) {
  ignore(TRITONSERVER_LogMessage(severity, "denserun", 0, message.c_str()));
}

}  // namespace denserun::triton

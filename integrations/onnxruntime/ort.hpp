#pragma once

// ONNX Runtime's C++ API, over the table of functions that the host hands to the plugin.

#define ORT_API_MANUAL_INIT
#include <onnxruntime_cxx_api.h>

#include <string>

#include "denserun/error.hpp"

namespace denserun::ort {

/// That of ONNX Runtime 1.24, whichever headers it is built with.
inline constexpr std::uint32_t kApiVersion = 24;

inline constexpr const char* kProviderName = "DenserunExecutionProvider";

inline void check(const Ort::Status& status) {
  if (!status.IsOK()) throw Ort::Exception(status.GetErrorMessage(), status.GetErrorCode());
}

/// Runs `work` for ONNX Runtime, through which no exception may pass.
inline OrtStatus* guarded(const auto& work) noexcept try {
  work();
  return nullptr;
} catch (const Error& error) {
  const bool is_callers =
      error.code() == ErrorCode::kInvalidArgument || error.code() == ErrorCode::kBadPolicy;
  return Ort::GetApi().CreateStatus(is_callers ? ORT_INVALID_ARGUMENT : ORT_FAIL, error.what());
} catch (const std::exception& error) {
  return Ort::GetApi().CreateStatus(ORT_FAIL, error.what());
}

inline void log(const OrtLogger* logger, OrtLoggingLevel level, const std::string& message) {
  const Ort::Status ignored(
      Ort::GetApi().Logger_LogMessage(logger, level, message.c_str(), "denserun", 0, ""));
}

}  // namespace denserun::ort

#pragma once

#include <string>
#include <string_view>

namespace denserun::server {

/// What a request's path names.
struct Endpoint {
  enum class Kind {
    kUnknown,
    // These take GET.
    kStatusPage,
    kMetrics,
    kLivez,
    kReadyz,
    kServerMetadata,
    kServerLive,
    kServerReady,
    kModelMetadata,
    kModelReady,
    kModelConfiguration,
    // These take POST.
    kPredict,
    kInfer,
    kIndex,
    kLoad,
    kUnload,
  };

  Kind kind = Kind::kUnknown;
  std::string model;  ///< Empty if it names none.

  [[nodiscard]] bool takes_post() const { return kind >= Kind::kPredict; }
};

/// A query is ignored.
Endpoint find_endpoint(std::string_view target);

}  // namespace denserun::server

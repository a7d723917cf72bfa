#include "endpoint.hpp"

#include <array>
#include <charconv>
#include <optional>

#include "support/text.hpp"

namespace denserun::server {
namespace {

using Kind = Endpoint::Kind;

/// A star stands for the name of a model.
constexpr std::array<std::pair<std::string_view, Kind>, 19> kPaths{{
    {"/v2/models/*/infer", Kind::kInfer},
    {"/v2/models/*/versions/1/infer", Kind::kInfer},
    {"/predict", Kind::kPredict},
    {"/", Kind::kStatusPage},
    {"/metrics", Kind::kMetrics},
    {"/livez", Kind::kLivez},
    {"/readyz", Kind::kReadyz},
    {"/v2", Kind::kServerMetadata},
    {"/v2/health/live", Kind::kServerLive},
    {"/v2/health/ready", Kind::kServerReady},
    {"/v2/models/*", Kind::kModelMetadata},
    {"/v2/models/*/versions/1", Kind::kModelMetadata},
    {"/v2/models/*/ready", Kind::kModelReady},
    {"/v2/models/*/versions/1/ready", Kind::kModelReady},
    {"/v2/models/*/config", Kind::kModelConfiguration},
    {"/v2/models/*/versions/1/config", Kind::kModelConfiguration},
    {"/v2/repository/index", Kind::kIndex},
    {"/v2/repository/models/*/load", Kind::kLoad},
    {"/v2/repository/models/*/unload", Kind::kUnload},
}};

/// A percent sign with no two hex digits after it stands for itself.
std::string percent_decoded(std::string_view text) {
  std::string decoded;
  while (!text.empty()) {
    unsigned char byte = 0;
    const bool is_escape =
        text.size() >= 3 && text[0] == '%' &&
        std::from_chars(text.data() + 1, text.data() + 3, byte, 16).ptr == text.data() + 3;
    decoded += is_escape ? static_cast<char>(byte) : text[0];
    text.remove_prefix(is_escape ? 3 : 1);
  }
  return decoded;
}

/// What the star stands for, if `path` matches.
std::optional<std::string_view> match(std::string_view pattern, std::string_view path) {
  std::string_view name;
  while (!pattern.empty() || !path.empty()) {
    const std::string_view expected = take_until(pattern, '/');
    const std::string_view segment = take_until(path, '/');
    if (expected == "*" && !segment.empty()) {
      name = segment;
    } else if (segment != expected) {
      return std::nullopt;
    }
  }
  return name;
}

}  // namespace

Endpoint find_endpoint(std::string_view target) {
  const std::string_view path = take_until(target, '?');
  for (const auto& [pattern, kind] : kPaths) {
    if (const auto name = match(pattern, path)) return {kind, percent_decoded(*name)};
  }
  return {};
}

}  // namespace denserun::server

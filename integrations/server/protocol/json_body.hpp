#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

#include "message.hpp"
#include "support/reject.hpp"

namespace denserun::server {

/// Unlike the ordered kind, it finds a key among very many quickly.
using ParsedJson = nlohmann::json;

inline constexpr int kDeepestJson = 32;
inline constexpr std::size_t kMostJsonValues = std::size_t{1} << 20;

/// Throws Refusal as soon as it meets a mistake or passes a limit.
ParsedJson parse_body(std::string_view text);

/// Null if there is no such member, or `json` is no object.
const ParsedJson& member(const ParsedJson& json, std::string_view key);

}  // namespace denserun::server

#pragma once

#include <nlohmann/json.hpp>

#include "support/text.hpp"

namespace denserun {

using Json = nlohmann::ordered_json;

/// A discarded value unless `text` is JSON. Copying and printing recurse, so what lies deeper than
/// any of denserun's own files go is left out.
inline Json parse_shallow(std::string_view text) {
  const auto is_shallow = [](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
    return depth <= 8;
  };
  return Json::parse(text, is_shallow, false);
}

// Names and paths are bytes, and JSON must be UTF-8. Neither form can drive a terminal.

/// Indented, with a line end.
inline std::string to_text(const Json& value) {
  return printable_lines(value.dump(2, ' ', false, Json::error_handler_t::replace)) + '\n';
}

/// With no line end.
inline std::string to_line(const Json& value) {
  return printable_lines(value.dump(-1, ' ', false, Json::error_handler_t::replace));
}

}  // namespace denserun

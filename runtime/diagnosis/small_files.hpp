#pragma once

// For the files in /proc and /sys, any of which may be missing or unreadable.

#include <charconv>

#include "denserun/error.hpp"
#include "support/file.hpp"
#include "support/text.hpp"

namespace denserun {

inline std::string start_of(const std::filesystem::path& file, std::size_t most = 4096) try {
  return is_there(file) ? InputFile(file).read_up_to(most) : "";
} catch (const Error&) {
  return "";
}

/// What follows the first `label`, or nothing.
inline std::string_view text_after(std::string_view text, std::string_view label) {
  const std::size_t at = text.find(label);
  return at == std::string_view::npos ? "" : text.substr(at + label.size());
}

/// The whole number that follows `label`, or zero.
inline std::uint64_t number_after(std::string_view text, std::string_view label) {
  text = trim(text_after(text, label));
  std::uint64_t number = 0;
  std::from_chars(text.begin(), text.end(), number);
  return number;
}

inline std::uint64_t number_in(const std::filesystem::path& file) {
  return number_after(start_of(file), "");
}

}  // namespace denserun

#include "support/text.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <numeric>
#include <vector>

namespace denserun {
namespace {

void append_shortest(std::string& text, std::floating_point auto number) {
  if (std::isnan(number)) number = std::abs(number);
  std::array<char, 32> digits{};
  text.append(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr);
}

void append_escaped(std::string& text, char character) {
  constexpr std::string_view kHex = "0123456789ABCDEF";
  const auto code = static_cast<unsigned char>(character);
  if (character == '\n') {
    text += "\\n";
  } else if (code < 0x20 || code == 0x7f) {
    text += cat("\\u00", kHex[code / 16], kHex[code % 16]);
  } else {
    text += character;
  }
}

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char character : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 0; i < to.size(); ++i) {
      const std::size_t replace = diagonal + (character == to[i] ? 0 : 1);
      diagonal = row[i + 1];
      row[i + 1] = std::min({replace, row[i] + 1, diagonal + 1});
    }
  }
  return row.back();
}

}  // namespace

void append(std::string& text, float number) { append_shortest(text, number); }
void append(std::string& text, double number) { append_shortest(text, number); }

std::string count_of(std::size_t count, std::string_view noun) {
  return cat(count, ' ', noun, count == 1 ? "" : "s");
}

std::string printable(std::string_view text) {
  std::string result;
  for (const char character : text) append_escaped(result, character);
  return result;
}

std::string quote(std::string_view text) {
  std::string result = "\"";
  for (const char character : text) {
    if (character == '"' || character == '\\') result += '\\';
    append_escaped(result, character);
  }
  return result + '"';
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view kBlank = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kBlank), text.size()));
  return text.substr(0, text.find_last_not_of(kBlank) + 1);
}

std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view piece = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(piece.size() + 1, text.size()));
  return piece;
}

std::string_view nearest(std::string_view word, std::span<const std::string_view> candidates) {
  const auto distance = [&](std::string_view candidate) { return edit_distance(word, candidate); };
  return *std::ranges::min_element(candidates, {}, distance);
}

bool resembles(std::string_view word, std::string_view meant) {
  return 2 * edit_distance(word, meant) <= std::max(word.size(), meant.size());
}

}  // namespace denserun

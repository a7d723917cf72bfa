#include "explain/phrase_finder.hpp"

#include <algorithm>

#include "support/text.hpp"

namespace denserun {
namespace {

/// How far a part may lie beyond the one before, which also keeps a long line's time linear.
constexpr std::size_t kLongestGap = 300;

constexpr int kMostMatches = 4;

std::vector<std::string> split_at(std::string_view text, std::string_view separator) {
  std::vector<std::string> pieces;
  for (std::size_t at = 0; (at = text.find(separator)) != std::string_view::npos;) {
    pieces.emplace_back(text.substr(0, at));
    text.remove_prefix(at + separator.size());
  }
  pieces.emplace_back(text);
  return pieces;
}

bool is_letter(char byte) { return byte >= 'a' && byte <= 'z'; }

/// Where the last part ends, or npos.
std::size_t end_of(const std::vector<std::string>& parts, std::string_view line,
                   std::size_t start) {
  if (!line.substr(start).starts_with(parts.front())) return std::string_view::npos;
  std::size_t end = start;
  for (const std::string& part : parts) {
    const std::size_t gap = line.substr(end, kLongestGap + part.size()).find(part);
    if (gap == std::string_view::npos) return gap;
    end += gap + part.size();
  }
  return end;
}

}  // namespace

std::uint16_t PhraseFinder::key_of(std::string_view text) {
  return static_cast<std::uint16_t>((text[0] * 41 + text[1]) * 41 + text[2]);
}

void PhraseFinder::add(Phrases phrases, std::size_t label) {
  for (std::string& phrase : split_at(phrases, "; ")) {
    std::ranges::transform(phrase, phrase.begin(), to_lower);
    has_key_.set(key_of(phrase));
    phrases_[key_of(phrase)].push_back({split_at(phrase, " … "), label});
  }
}

std::vector<PhraseFinder::Match> PhraseFinder::find(std::string_view line) const {
  std::vector<Match> matches;
  for (std::size_t at = 0; at + 3 <= line.size(); ++at) {
    const std::uint16_t key = key_of({&line[at], 3});
    if (!has_key_[key] || (at > 0 && is_letter(line[at - 1]) && is_letter(line[at]))) continue;
    for (const auto& [parts, label] : phrases_.at(key)) {
      const std::size_t end = end_of(parts, line, at);
      if (end != std::string_view::npos &&
          std::ranges::count(matches, label, &Match::label) < kMostMatches)
        matches.push_back({label, at, end});
    }
  }
  return matches;
}

}  // namespace denserun

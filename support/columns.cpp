#include "support/columns.hpp"

#include <algorithm>
#include <unordered_map>

#include "support/text.hpp"

namespace denserun {
namespace {

using Places = std::unordered_map<std::string, std::vector<std::size_t>>;

std::string loosely(std::string_view name) {
  std::string key(trim(name));
  for (char& byte : key) byte = byte == ' ' || byte == '\n' ? '_' : to_lower(byte);
  return key;
}

std::string say_missing(std::span<const std::string_view> names) {
  constexpr std::size_t kMostShown = 10;
  if (names.size() == 1) return cat("the column ", quote(names[0]), " is missing");
  return cat("the columns ", quote_all(names.first(std::min(names.size(), kMostShown))),
             names.size() > kMostShown ? cat(" and ", names.size() - kMostShown, " more") : "",
             " are missing");
}

}  // namespace

ColumnMatch match_columns(std::span<const std::string> names,
                          std::span<const std::string> headings) {
  Places exact;
  Places loose;
  for (std::size_t i = 0; i < headings.size(); ++i) {
    exact[headings[i]].push_back(i);
    loose[loosely(headings[i])].push_back(i);
  }
  std::unordered_map<std::string, std::size_t> namesakes;
  for (const std::string& name : names) ++namesakes[loosely(name)];

  ColumnMatch match;
  std::vector<std::string_view> missing;
  for (const std::string& name : names) {
    const bool may_be_loose = exact[name].empty() && namesakes[loosely(name)] == 1;
    const std::vector<std::size_t>& places = may_be_loose ? loose[loosely(name)] : exact[name];
    if (places.empty()) {
      missing.emplace_back(name);
      continue;
    }
    ++match.found;
    match.positions.push_back(places[0]);
    if (places.size() > 1) {
      match.problem =
          cat("columns ", places[0] + 1, " and ", places[1] + 1, " are both headed ", quote(name));
    }
  }
  if (!missing.empty()) match.problem = say_missing(missing);
  return match;
}

}  // namespace denserun

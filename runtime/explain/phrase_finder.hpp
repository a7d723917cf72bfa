#pragma once

#include <bitset>
#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "explain/symptoms.hpp"

namespace denserun {

/// Looks for many phrases in one pass over a line. A phrase counts only at the start of a word.
class PhraseFinder {
 public:
  /// Each phrase has three characters at least.
  void add(Phrases phrases, std::size_t label);

  struct Match {
    std::size_t label;
    std::size_t start;
    std::size_t end;
  };
  /// The first few matches of each label. REQUIRES: `line` is in lower case.
  [[nodiscard]] std::vector<Match> find(std::string_view line) const;

 private:
  struct Phrase {
    std::vector<std::string> parts;
    std::size_t label;
  };

  static std::uint16_t key_of(std::string_view text);

  std::bitset<UINT16_MAX + 1> has_key_;
  std::unordered_map<std::uint16_t, std::vector<Phrase>> phrases_;
};

}  // namespace denserun

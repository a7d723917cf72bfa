#pragma once

#include <map>
#include <string>
#include <variant>

#include "explain/log_facts.hpp"
#include "explain/phrase_finder.hpp"

namespace denserun {

/// What a log has shown so far.
struct LogFindings {
  const Symptom* symptom = nullptr;
  std::uint64_t line_number = 0;
  std::string line;
  std::uint64_t failure_lines = 0;
  std::map<const Clue*, std::uint64_t> clue_lines;  ///< Where each first was.
  LogFacts facts;
};

/// Takes a log line by line, in bounded memory.
class LogReader {
 public:
  LogReader();

  void read(std::string_view line);
  [[nodiscard]] const LogFindings& findings() const { return findings_; }

 private:
  /// Each of the finder's labels is a place in this.
  using Meaning = std::variant<const Symptom*, const Clue*, const FactReader*, Call>;

  void watch_for(Phrases phrases, Meaning meaning);
  [[nodiscard]] const Symptom* symptom_at(const PhraseFinder::Match& match) const;
  void note_failure(const Symptom& symptom, std::string_view line, std::size_t at);

  PhraseFinder finder_;
  std::vector<Meaning> meanings_;
  std::string lower_;
  std::uint64_t line_number_ = 0;
  LogFindings findings_;
};

}  // namespace denserun

#include "explain/log_reader.hpp"

#include <algorithm>
#include <charconv>

#include "support/text.hpp"

namespace denserun {
namespace {

/// Many programs print a status as a bare number after one of these.
constexpr Phrases kBeforeCudaStatus =
    "CUDA error; CUDA failure; CUDA runtime error; CUDA driver error; cuInit; cudaGetDeviceCount; "
    "cudaSetDevice; cudart init failure; cuda driver library init failure; failed to get device "
    "context";
constexpr Phrases kBeforeCublasStatus = "cuBLAS error; cuBLAS failure; cublasCreate";

/// The number at the start of `text`, after words such as "failed with code". Zero if there is
/// none.
int status_at(std::string_view text) {
  constexpr std::array kFillers{"returned", "failed", "with",   "error",
                                "err",      "code",   "status", "_v2"};
  text = text.substr(0, 60);
  while (true) {
    text.remove_prefix(std::min(text.find_first_not_of(" :=()#"), text.size()));
    const auto* filler =
        std::ranges::find_if(kFillers, [&](const char* word) { return text.starts_with(word); });
    if (filler == kFillers.end()) break;
    text.remove_prefix(std::string_view(*filler).size());
  }
  int status = 0;
  std::from_chars(text.begin(), text.end(), status);
  return status;
}

const Symptom* find_symptom(const auto& test) {
  const auto found = std::ranges::find_if(symptoms(), test);
  return found == symptoms().end() ? nullptr : &*found;
}

bool outranks(const Symptom* one, const Symptom* other) {
  if (one == nullptr || other == nullptr) return one != nullptr;
  return one->rank > other->rank || (one->rank == other->rank && one < other);
}

}  // namespace

LogReader::LogReader() {
  for (const Symptom& symptom : symptoms()) watch_for(symptom.phrases, &symptom);
  for (const Clue& clue : clues()) watch_for(clue.phrases, &clue);
  for (const FactReader& reader : fact_readers()) watch_for(reader.phrases, &reader);
  watch_for(kBeforeCudaStatus, Call::kCuInit);
  watch_for(kBeforeCublasStatus, Call::kCublasCreate);
}

void LogReader::watch_for(Phrases phrases, Meaning meaning) {
  finder_.add(phrases, meanings_.size());
  meanings_.push_back(meaning);
}

void LogReader::read(std::string_view line) {
  ++line_number_;
  lower_.resize(line.size());
  std::ranges::transform(line, lower_.begin(), to_lower);
  const std::vector<PhraseFinder::Match> matches = finder_.find(lower_);

  const Symptom* symptom = nullptr;
  std::size_t at = 0;
  if (const auto event = contains(line, "NVRM:") ? read_kernel_line(line) : std::nullopt)
    symptom = find_symptom([&](const Symptom& each) { return each.event == event->kind; });
  // Words count before numbers, which CUDA has given other meanings over the years.
  for (const bool takes_numbers : {false, true}) {
    if (takes_numbers && symptom != nullptr && symptom->rank >= Symptom::Rank::kFailure) break;
    for (const PhraseFinder::Match& match : matches) {
      if (std::holds_alternative<Call>(meanings_[match.label]) != takes_numbers) continue;
      if (const Symptom* shown = symptom_at(match); outranks(shown, symptom))
        std::tie(symptom, at) = std::pair(shown, match.start);
    }
  }
  // The kernel says "Out of memory" of the host's, and may name a thread of CUDA's.
  if (contains(lower_, "killed process")) symptom = nullptr;
  if (symptom != nullptr) note_failure(*symptom, line, at);

  for (const PhraseFinder::Match& match : matches) {
    const Meaning& meaning = meanings_[match.label];
    if (const auto* clue = std::get_if<const Clue*>(&meaning))
      findings_.clue_lines.emplace(*clue, line_number_);
    const auto* reader = std::get_if<const FactReader*>(&meaning);
    if (reader != nullptr && (symptom != nullptr || !(*reader)->needs_failure))
      (*reader)->read(std::string_view(lower_).substr(match.end), findings_.facts);
  }
}

const Symptom* LogReader::symptom_at(const PhraseFinder::Match& match) const {
  const Meaning& meaning = meanings_[match.label];
  if (const auto* symptom = std::get_if<const Symptom*>(&meaning)) return *symptom;
  const Call* call = std::get_if<Call>(&meaning);
  if (call == nullptr) return nullptr;
  const std::string_view phrase = std::string_view(lower_).substr(0, match.end);
  std::string_view rest = std::string_view(lower_).substr(match.end);
  // What follows a function's name in brackets is its arguments.
  if (rest.starts_with('(') && !phrase.ends_with("error") && !phrase.ends_with("failure"))
    take_until(rest, ')');
  const int status = status_at(rest);
  if (status <= 0) return nullptr;
  return find_symptom([&](const Symptom& each) {
    return each.status == status && is_cublas(each.call) == is_cublas(*call);
  });
}

void LogReader::note_failure(const Symptom& symptom, std::string_view line, std::size_t at) {
  constexpr std::size_t kMostShown = 300;
  ++findings_.failure_lines;
  if (findings_.symptom != nullptr && findings_.symptom->rank >= symptom.rank) return;
  const std::size_t start = line.size() <= kMostShown ? 0 : at - std::min(at, kMostShown / 3);
  findings_.symptom = &symptom;
  findings_.line_number = line_number_;
  findings_.line = trim(line.substr(start, kMostShown));
}

}  // namespace denserun

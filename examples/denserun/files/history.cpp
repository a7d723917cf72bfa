#include "files/history.hpp"

#include <set>

#include "commands/table.hpp"

namespace denserun::cli {
namespace {

struct KindOfIncident {
  Texts name;  // The GPU, the failure and the cause.
  std::uint64_t count = 0;
  std::size_t runs = 0;
  std::set<std::string> boots;
  std::string first_seen;
  std::string last_seen;
  std::string advice;
};

std::vector<KindOfIncident> sum_up(const Journal& journal) {
  std::vector<KindOfIncident> kinds;
  for (const Json& record : journal.records) {
    const Texts name{record["device"].dump(), record["failure"], record["cause"]};
    auto kind = std::ranges::find(kinds, name, &KindOfIncident::name);
    if (kind == kinds.end())
      kind = kinds.insert(kind, {.name = name, .first_seen = record["first_seen"]});
    kind->count += record["count"].get<std::uint64_t>();
    ++kind->runs;
    kind->boots.insert(record["boot"].get<std::string>());
    kind->first_seen = std::min(kind->first_seen, record["first_seen"].get<std::string>());
    kind->last_seen = std::max(kind->last_seen, record["last_seen"].get<std::string>());
    kind->advice = record["advice"];
  }
  std::ranges::stable_sort(kinds, {}, &KindOfIncident::last_seen);
  return kinds;
}

}  // namespace

std::string describe_history(const std::string& path, const Journal& journal) {
  const std::vector<KindOfIncident> kinds = sum_up(journal);
  std::string text = cat("Journal ", printable(path), kinds.empty() ? ": no incidents\n" : ":\n");
  if (!kinds.empty()) {
    std::vector<Texts> rows{
        {"GPU", "FAILURE", "CAUSE", "TIMES", "RUNS", "BOOTS", "FIRST SEEN", "LAST SEEN"}};
    for (const KindOfIncident& kind : kinds) {
      rows.push_back({kind.name[0], kind.name[1], kind.name[2], cat(kind.count), cat(kind.runs),
                      cat(kind.boots.size()), kind.first_seen, kind.last_seen});
    }
    text += cat(format_table(rows), "Fix for the latest: ", printable(kinds.back().advice), '\n');
  }
  if (journal.damaged_lines == 0) return text;
  return cat(text, "Skipped ", count_of(journal.damaged_lines, "damaged line"),
             ", as a power cut can leave.\n");
}

}  // namespace denserun::cli

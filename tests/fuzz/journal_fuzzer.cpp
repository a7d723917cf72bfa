#include "files/history.hpp"
#include "fuzzing.hpp"

namespace denserun::fuzzing {

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const Journal journal = parse_journal(as_text(data, size));
  const std::string shown = cli::describe_history("journal", journal);
  expect(printable_lines(shown) == shown, "the table holds no control characters");

  std::string rewritten;
  for (const Json& record : journal.records) rewritten += to_line(record) + '\n';
  expect(is_journal(rewritten), "its records make a journal");
  expect(parse_journal(rewritten).records.size() == journal.records.size(), "they all read back");
  return 0;
}

}  // namespace denserun::fuzzing

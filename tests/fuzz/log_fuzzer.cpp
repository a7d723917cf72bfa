#include "denserun/explain.hpp"
#include "files/text_lines.hpp"
#include "fuzzing.hpp"
#include "support/json.hpp"

namespace denserun::fuzzing {

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  constexpr std::size_t kLongestLine = 1000;
  const MemoryFile log(as_text(data, size));
  InputFile file(log.path());
  const std::string start = file.read_up_to(4);
  cli::TextLines lines(std::move(file), start, kLongestLine, cli::TextLines::Flaws::kPassed);
  const Explanation explanation = explain([&] { return lines.next(); });
  expect(explanation.line_number <= lines.number(), "the failure is on one of the lines");
  expect((explanation.line_number == 0) == explanation.causes.empty(), "a failure has a cause");
  expect(Json::accept(explanation.to_json()), "the result is JSON");
  return 0;
}

}  // namespace denserun::fuzzing

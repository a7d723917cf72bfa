#include "commands/commands.hpp"

#include <cstdlib>

#include "commands/findings.hpp"
#include "denserun/denserun.hpp"
#include "files/file_claims.hpp"
#include "files/text_lines.hpp"
#include "support/journal.hpp"

namespace denserun::cli {

void inspect_model(const ModelArguments& arguments) {
  const Model model = arguments.load();
  OutputFile::standard_output().write(cat(model.describe(), "samples     ",
                                          count_of(model.samples().rows, "row"), "\nhash        ",
                                          model.hash(), '\n'));
}

void explain_log(const std::string& path, const PolicyArguments* this_box, bool as_json) {
  constexpr std::size_t kLongestLine = std::size_t{4} << 20;
  InputFile file = path == "-" ? InputFile::standard_input() : InputFile(path);
  const std::string start = file.read_up_to(4);
  for (const char* magic :
       {"\x1f\x8b", "\x28\xb5\x2f\xfd", "\3757zX", "BZh9", "PK\x03\x04", "LPKS"}) {
    if (start.starts_with(magic))
      reject(file.name(),
             ": this is compressed or binary; pipe its text in, as with `zcat FILE | denserun "
             "explain -`");
  }
  TextLines lines(std::move(file), start, kLongestLine, TextLines::Flaws::kPassed);
  const Explanation explanation =
      explain([&] { return lines.next(); },
              this_box == nullptr ? std::nullopt : std::optional(this_box->load()));
  OutputFile::standard_output().write(as_json ? explanation.to_json()
                                              : describe(explanation, lines.number()));
}

namespace {

bool holds_a_journal(const std::string& file) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(file, error)) return false;
  const std::string text = InputFile(file).read_up_to(kLargestJournal);
  return !parse_journal(text).records.empty();
}

}  // namespace

bool run_doctor(const PolicyArguments& arguments, bool as_json,
                const std::optional<std::string>& bundle) {
  const Policy policy = arguments.load();
  if (bundle) {
    FileClaims claims;
    for (const std::string& file : arguments.files) claims.read(file, "a policy");
    claims.write("-", "the findings");
    claims.write(*bundle, "the bundle");
    if (holds_a_journal(*bundle))
      reject(printable(*bundle), ": it is a journal, which the bundle would replace");
  }
  const Checkup checkup = doctor(policy);
  if (bundle) {
    write_file(*bundle, support_bundle(checkup, policy));
    say(cat("wrote ", printable(*bundle),
            "; it names paths and processes, so read it before you send it"));
  }
  const bool in_colour = ::isatty(STDOUT_FILENO) == 1 && std::getenv("NO_COLOR") == nullptr;
  OutputFile::standard_output().write(as_json ? checkup.to_json() : describe(checkup, in_colour));
  return checkup.found_trouble;
}

bool run_drill(const ModelArguments& model, const PolicyArguments& arguments, bool as_json) {
  const Drill result = drill(model.load(), arguments.load_for(model), model.session_name());
  OutputFile::standard_output().write(as_json ? result.to_json() : describe(result));
  return result.found_trouble();
}

void print_policy(const PolicyArguments& arguments) {
  const Policy policy = arguments.load();
  for (const std::string& warning : policy.warnings()) say("warning: " + warning);
  OutputFile::standard_output().write(policy.to_toml());
}

}  // namespace denserun::cli

// Qualifies a GPU. docs/qualification.md is its manual.

#include <iostream>

#include <CLI/CLI.hpp>

#include "denserun/version.hpp"
#include "qualification/runner.hpp"
#include "qualification/table.hpp"
#include "support/file.hpp"
#include "support/text.hpp"

namespace denserun::qualification {
namespace {

/// With the time to end the last step, that is under eight minutes.
constexpr std::chrono::seconds kBudget{465};
constexpr int kBadUsage = 2;

struct Options {
  std::string record = "qualification.json";
  std::string sources = ".";
  std::string scenario;
  Words only;
  std::pair<std::string, std::string> step_and_file;
};

/// The sanitizer is slow, and gets the time that is left.
Steps all_steps() {
  Steps steps;
  for (const auto section :
       {answer_steps, failure_steps, probe_steps, speed_steps, sanitizer_steps})
    std::ranges::move(section(), std::back_inserter(steps));
  return steps;
}

Steps chosen_steps(const Words& parts) {
  Steps steps = all_steps();
  const auto matches = [](const Step& step, const std::string& part) {
    return contains(step.name, part);
  };
  for (const std::string& part : parts) {
    if (std::ranges::none_of(steps, [&](const Step& step) { return matches(step, part); }))
      throw std::invalid_argument(cat("no step has ", quote(part), " in its name"));
  }
  std::erase_if(steps, [&](const Step& step) {
    return !parts.empty() && step.name != kStartUp &&
           std::ranges::none_of(parts, [&](const auto& part) { return matches(step, part); });
  });
  return steps;
}

int qualify(const Options& options) {
  const Runner runner(options.scenario, kBudget);
  Json record{{"denserun", version()}, {"simulated", !runner.has_card()}, {"gpu", Json::object()}};
  bool has_failed = false;
  for (const Step& step : chosen_steps(options.only)) {
    const TimePoint start = steady_now();
    const Finding finding = runner.run(step);
    Json& entry = record["steps"][step.name] = as_json(finding);
    entry["seconds"] = std::chrono::duration<double>(steady_now() - start).count();
    if (step.name == kStartUp) {
      record["gpu"] = finding.figures.value("gpu", Json::object());
      std::cout << heading(record);
    }
    // Both are up to date at each step, in case the machine is taken away.
    write_file(options.record, to_text(record));
    std::cout << row_for(step, finding) << std::flush;
    has_failed = has_failed || finding.verdict == Verdict::kFailed;
  }
  std::cout << speed_table(record) << "\nThe record is in " << printable(options.record) << ".\n";
  return has_failed ? 1 : 0;
}

int run(int argc, char** argv) {
  Options options;
  CLI::App app("Tries denserun on this machine's first GPU.", "./dev gpu");
  app.add_option("--record", options.record, "Where the JSON record goes")->capture_default_str();
  app.add_option("--only", options.only, "Only the steps with one of these in their names");
  app.add_option("--simulate", options.scenario, "A scenario of cudasim, in place of a card");
  app.add_option("--sources", options.sources)->group("");
  const CLI::Option* const is_step = app.add_option("--perform", options.step_and_file)->group("");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kBadUsage;
  }
  options.record = std::filesystem::absolute(options.record);
  std::filesystem::current_path(options.sources);
  if (!*is_step) return qualify(options);
  for (const Step& step : all_steps()) {
    if (step.name == options.step_and_file.first) perform(step, options.step_and_file.second);
  }
  return 0;
}

}  // namespace
}  // namespace denserun::qualification

int main(int argc, char** argv) try {
  return denserun::qualification::run(argc, argv);
} catch (const std::exception& error) {
  std::cerr << "qualify: " << error.what() << '\n';
  return denserun::qualification::kBadUsage;
}

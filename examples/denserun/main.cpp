// The denserun command. docs/cli.md is its manual.

#include <CLI/CLI.hpp>
#include <cstdlib>
#include <new>

#include "commands.hpp"
#include "denserun/error.hpp"
#include "denserun/version.hpp"

namespace denserun::cli {
namespace {

constexpr int kAnswered = 0;
constexpr int kPolicyRefused = 1;
constexpr int kBadUsage = 2;

/// An option that may be repeated, with one value each time.
void add_repeatable(CLI::App& app, const std::string& names, const std::string& value_name,
                    std::vector<std::string>& values, const std::string& help) {
  app.add_option(names, help)
      ->type_name(value_name)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
      ->each([&values](const std::string& value) { values.push_back(value); });
}

void add_policy_options(CLI::App& app, PolicyArguments& policy) {
  add_repeatable(app, "--policy", "FILE", policy.files, "A TOML policy; later ones win");
  add_repeatable(app, "--set", "KEY=VALUE", policy.assignments,
                 "Set one key, as in gpu.mode=require");
}

int parse_and_run(int argc, char** argv, bool& cuda_may_be_stuck) {
  CLI::App app("Runs a dense network through cuBLAS, and keeps answering when the GPU fails.",
               "denserun");
  app.set_version_flag("--version", std::string("denserun ") + version());
  app.require_subcommand(0, 1);
  app.footer(
      "Exit status: 0 answered, even if degraded; 1 the policy refused; 2 bad usage, file or "
      "input.");

  RunArguments run;
  app.add_option("MODEL", run.model, "A model.bin or an ONNX file")->type_name("");
  add_repeatable(app, "-i,--input", "[NAME=]FILE", run.inputs,
                 ".npy, CSV or -; without it, the model's sample rows are run and checked");
  add_repeatable(app, "-o,--output", "[NAME=]FILE", run.outputs,
                 ".npy, CSV or -; without it, the first output is printed");
  app.add_option("--report", run.report, "Write the health report as JSON")->type_name("FILE");
  add_policy_options(app, run.policy);

  std::string source;
  std::string target;
  CLI::App& convert = *app.add_subcommand("convert", "Convert an ONNX file to a model.bin");
  convert.add_option("SOURCE", source, "The ONNX file")->type_name("")->required();
  convert.add_option("MODEL", target, "The model.bin to write")->type_name("")->required();

  CLI::App& inspect = *app.add_subcommand("inspect", "List a model's inputs, layers and outputs");
  inspect.add_option("MODEL", source, "A model.bin or an ONNX file")->type_name("")->required();

  CLI::App& policy = *app.add_subcommand("policy", "Check a policy, and print the effective one");
  policy.add_option("FILE", source, "A TOML policy")->type_name("");
  add_policy_options(policy, run.policy);

  try {
    app.parse(argc, argv);
    if (app.get_subcommands().empty() && run.model.empty()) throw CLI::RequiredError("MODEL");
    const bool has_run_options =
        !run.model.empty() || !run.inputs.empty() || !run.outputs.empty() || !run.report.empty();
    if (!app.get_subcommands().empty() && has_run_options) {
      throw CLI::ValidationError(
          "a command comes first, and takes no MODEL, -i, -o or --report before it");
    }
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kAnswered : kBadUsage;
  }

  if (convert.parsed()) {
    convert_model(source, target);
  } else if (inspect.parsed()) {
    inspect_model(source);
  } else if (policy.parsed()) {
    if (!source.empty()) run.policy.files.insert(run.policy.files.begin(), source);
    print_policy(run.policy);
  } else {
    run_model(run, cuda_may_be_stuck);
  }
  return kAnswered;
}

int run_and_report(int argc, char** argv, bool& cuda_may_be_stuck) try {
  return parse_and_run(argc, argv, cuda_may_be_stuck);
} catch (const Error& error) {
  say(std::string("error: ") + error.what());
  return error.code() == ErrorCode::kGpuUnavailable ? kPolicyRefused : kBadUsage;
} catch (const std::bad_alloc&) {
  say("error: out of memory");
  return kBadUsage;
} catch (const std::exception& error) {
  say(std::string("error: ") + error.what());
  return kBadUsage;
}

}  // namespace
}  // namespace denserun::cli

int main(int argc, char** argv) {
  bool cuda_may_be_stuck = false;
  const int status = denserun::cli::run_and_report(argc, argv, cuda_may_be_stuck);
  // A thread that hangs in a library's constructor holds the loader's lock, which exit() needs.
  if (cuda_may_be_stuck) std::_Exit(status);
  return status;
}

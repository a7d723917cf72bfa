#include "commands.hpp"

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <map>

#include "denserun/denserun.hpp"
#include "findings.hpp"
#include "ports.hpp"

namespace denserun::cli {
namespace {

namespace fs = std::filesystem;

Policy make_policy(const PolicyArguments& arguments) {
  Policy policy;
  for (const std::string& file : arguments.files) policy.add_file(file);
  for (const std::string& assignment : arguments.assignments) policy.set(assignment);
  return policy;
}

/// The files that a command reads or writes, so that none is written over by mistake.
class FileClaims {
 public:
  void read(const std::string& path, std::string_view role) {
    roles_.emplace(resolve(path == "-" ? "/dev/stdin" : path), role);
  }

  void write(const std::string& path, std::string_view role) {
    std::error_code ignored;
    if (path != "-" && fs::is_other(path, ignored)) return;
    const auto [claim, is_first] = roles_.emplace(path == "-" ? path : resolve(path), role);
    if (!is_first) reject(printable(path), ": ", role, " would overwrite ", claim->second);
    // Finds a bad path before the work is done. Uncommitted, it leaves nothing behind.
    open_output(path);
  }

 private:
  static std::string resolve(const std::string& path) {
    if (path.empty()) reject("a file's name is empty");
    std::error_code ignored;
    return fs::weakly_canonical(fs::absolute(path, ignored), ignored);
  }

  std::map<std::string, std::string_view> roles_;
};

/// With no -o, the first output is printed, unless the rows are only the model's own samples.
std::vector<std::string> output_arguments(const RunArguments& arguments) {
  if (arguments.outputs.empty() && !arguments.inputs.empty()) return {"-"};
  return arguments.outputs;
}

void check_files(const RunArguments& arguments, const Model& model) {
  FileClaims claims;
  claims.read(arguments.model, "the model");
  for (const std::string& file : arguments.policy.files) claims.read(file, "the policy");
  if (const char* file = std::getenv("DENSERUN_POLICY"); file != nullptr && *file != '\0')
    claims.read(file, "the policy");
  for (const auto& file : assign_files(arguments.inputs, model.inputs(), "input")) {
    if (file) claims.read(*file, "an input");
  }
  for (const auto& file : assign_files(output_arguments(arguments), model.outputs(), "output")) {
    if (file) claims.write(*file, "an output");
  }
  if (!arguments.report.empty()) claims.write(arguments.report, "the report");
}

void check_against_samples(const Model& model, const std::vector<OutputArray>& outputs) {
  const Samples& samples = model.samples();
  for (std::size_t output = 0; output < outputs.size(); ++output) {
    const auto check = [&](const auto& values) {
      for (std::size_t i = 0; i < values.size(); ++i) {
        if (samples.accepts(output, i, static_cast<float>(values[i]))) continue;
        throw Error(ErrorCode::kBadModel,
                    cat("sample row ", i / outputs[output].width + 1, " gives ", values[i],
                        " in output ", quote(model.outputs()[output].name),
                        ", but the model expects ", samples.expected[output][i]));
      }
    };
    std::visit(check, outputs[output].values);
  }
}

/// Matching the stored answers says little where they are NaN or could be anything.
std::string verdict_on(const Samples& samples) {
  std::size_t doubtful = 0;
  for (std::size_t output = 0; output < samples.expected.size(); ++output) {
    for (std::size_t i = 0; i < samples.expected[output].size(); ++i) {
      if (!std::isfinite(samples.expected[output][i] + samples.tolerances[output][i])) ++doubtful;
    }
  }
  if (doubtful == 0) return "; the answers are right";
  return cat("; none was wrong, but ", doubtful,
             " of the stored answers are NaN, infinite or decided by rounding");
}

std::string where_rows_ran(const Outcome& outcome, const Health& health) {
  std::string gpu = cat("on the GPU (", printable(health.gpu.name), ')');
  if (outcome.gpu_rows == 0) return "on the CPU";
  if (outcome.cpu_rows == 0) return gpu;
  return cat(outcome.gpu_rows, ' ', gpu, " and ", outcome.cpu_rows, " on the CPU");
}

RunResult run_rows(const Session& session, const InputRows& inputs,
                   std::vector<OutputArray>& outputs) {
  const std::vector<InputView> input_views(inputs.values.begin(), inputs.values.end());
  std::vector<OutputView> output_views;
  for (OutputArray& output : outputs) {
    std::visit([&](auto& values) { output_views.emplace_back(values); }, output.values);
  }
  session.wait_ready();
  return session.try_run(input_views, output_views);
}

}  // namespace

void say(const std::string& message) {
  static_cast<void>(std::fputs(cat("denserun: ", message, '\n').c_str(), stderr));
}

void run_model(const RunArguments& arguments, bool& cuda_may_be_stuck) {
  const Policy policy = make_policy(arguments.policy);
  const Model model = Model::load(arguments.model);
  check_files(arguments, model);
  const bool on_samples = arguments.inputs.empty();
  const InputRows inputs = on_samples ? InputRows{model.samples().inputs, {model.samples().rows}}
                                      : read_inputs(arguments.inputs, model.inputs());
  std::vector<OutputArray> outputs = make_outputs(inputs.leading, model.outputs());

  const Runtime runtime(policy);
  const Session session = runtime.open(model, {fs::path(arguments.model).stem()});
  const RunResult result = run_rows(session, inputs, outputs);
  const Health health = runtime.health();
  cuda_may_be_stuck = health.restart_required;
  if (!arguments.report.empty()) {
    OutputFile report = open_output(arguments.report);
    report.write(health.to_json());
    report.commit();
  }
  if (!result) throw Error(*result.error);
  if (on_samples) check_against_samples(model, outputs);

  std::vector<Destination> destinations =
      open_destinations(output_arguments(arguments), model.outputs());
  for (Destination& destination : destinations) destination.write(outputs);
  for (Destination& destination : destinations) destination.commit();
  const Outcome& outcome = result.outcome;
  say(cat("ran ", count_of(outcome.gpu_rows + outcome.cpu_rows, on_samples ? "sample row" : "row"),
          outcome.gpu_rows > 0 && outcome.cpu_rows > 0 ? ": " : " ",
          where_rows_ran(outcome, health), on_samples ? verdict_on(model.samples()) : ""));
}

void convert_model(const std::string& source, const std::string& target) {
  FileClaims claims;
  claims.read(source, "the source");
  claims.write(target, "the converted model");
  if (target == "-" || target.ends_with(".onnx"))
    reject(printable(target), ": convert writes a model.bin; name it so");
  const Model model = Model::load(source);
  model.save(target);
  say(cat("wrote ", printable(target), " (hash ", model.hash(), ')'));
}

void inspect_model(const std::string& file) {
  const Model model = Model::load(file);
  OutputFile::standard_output().write(cat(model.describe(), "samples     ",
                                          count_of(model.samples().rows, "row"), "\nhash        ",
                                          model.hash(), '\n'));
}

bool run_doctor(const PolicyArguments& arguments, bool as_json) {
  const Checkup checkup = doctor(make_policy(arguments));
  const bool in_colour = ::isatty(STDOUT_FILENO) == 1 && std::getenv("NO_COLOR") == nullptr;
  OutputFile::standard_output().write(as_json ? checkup.to_json() : describe(checkup, in_colour));
  return checkup.found_trouble;
}

bool run_drill(const std::string& model, const PolicyArguments& arguments, bool as_json) {
  const Drill result = drill(Model::load(model), make_policy(arguments), fs::path(model).stem());
  OutputFile::standard_output().write(as_json ? result.to_json() : describe(result));
  return result.found_trouble();
}

void print_policy(const PolicyArguments& arguments) {
  const Policy policy = make_policy(arguments);
  for (const std::string& warning : policy.warnings()) say("warning: " + warning);
  OutputFile::standard_output().write(policy.to_toml());
}

}  // namespace denserun::cli

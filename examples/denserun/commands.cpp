#include "commands.hpp"

#include <cstdlib>

#include "denserun/denserun.hpp"
#include "file_claims.hpp"
#include "findings.hpp"

namespace denserun::cli {

void convert_model(const ModelArguments& source, const std::string& target) {
  FileClaims claims;
  claims.read(source.file, "the source");
  claims.write(target, "the converted model");
  if (target == "-" || target.ends_with(".onnx") || target.ends_with(".safetensors"))
    reject(printable(target), ": convert writes a model.bin; name it so");
  const Model model = source.load();
  model.save(target);
  say(cat("wrote ", printable(target), " (hash ", model.hash(), ')'));
}

void inspect_model(const ModelArguments& arguments) {
  const Model model = arguments.load();
  OutputFile::standard_output().write(cat(model.describe(), "samples     ",
                                          count_of(model.samples().rows, "row"), "\nhash        ",
                                          model.hash(), '\n'));
}

bool run_doctor(const PolicyArguments& arguments, bool as_json) {
  const Checkup checkup = doctor(arguments.load());
  const bool in_colour = ::isatty(STDOUT_FILENO) == 1 && std::getenv("NO_COLOR") == nullptr;
  OutputFile::standard_output().write(as_json ? checkup.to_json() : describe(checkup, in_colour));
  return checkup.found_trouble;
}

bool run_drill(const ModelArguments& model, const PolicyArguments& arguments, bool as_json) {
  const Drill result = drill(model.load(), arguments.load(), model.session_name());
  OutputFile::standard_output().write(as_json ? result.to_json() : describe(result));
  return result.found_trouble();
}

void print_policy(const PolicyArguments& arguments) {
  const Policy policy = arguments.load();
  for (const std::string& warning : policy.warnings()) say("warning: " + warning);
  OutputFile::standard_output().write(policy.to_toml());
}

}  // namespace denserun::cli

#pragma once

// Each command throws denserun::Error, or returns having succeeded.

#include <string>
#include <vector>

#include "csv_options.hpp"

namespace denserun::cli {

struct PolicyArguments {
  std::vector<std::string> files;
  std::vector<std::string> assignments;
};

struct RunArguments {
  std::string model;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::string report;
  CsvOptions csv;
  PolicyArguments policy;
};

/// Sets `cuda_may_be_stuck` if a thread of this process had to be abandoned inside CUDA.
void run_model(const RunArguments& arguments, bool& cuda_may_be_stuck);
void convert_model(const std::string& source, const std::string& target);
void inspect_model(const std::string& file);
void print_policy(const PolicyArguments& arguments);

// These two return whether they found trouble.
bool run_doctor(const PolicyArguments& arguments, bool as_json);
bool run_drill(const std::string& model, const PolicyArguments& arguments, bool as_json);

/// Writes one line to standard error.
void say(const std::string& message);

}  // namespace denserun::cli

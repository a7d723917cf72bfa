#pragma once

// The short commands. Each throws denserun::Error, or returns having succeeded.

#include "arguments.hpp"

namespace denserun::cli {

void convert_model(const ModelArguments& source, const std::string& target);
void inspect_model(const ModelArguments& arguments);
void print_policy(const PolicyArguments& arguments);

// These two return whether they found trouble.
bool run_doctor(const PolicyArguments& arguments, bool as_json);
bool run_drill(const ModelArguments& model, const PolicyArguments& arguments, bool as_json);

}  // namespace denserun::cli

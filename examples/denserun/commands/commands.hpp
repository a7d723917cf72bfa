#pragma once

// The short commands. Each throws denserun::Error, or returns having succeeded.

#include <optional>

#include "arguments.hpp"

namespace denserun::cli {

void inspect_model(const ModelArguments& arguments);
void print_policy(const PolicyArguments& arguments);

/// `this_box` is the policy under which to examine it, if it is to be.
void explain_log(const std::string& path, const PolicyArguments* this_box, bool as_json);

// These two return whether they found trouble.
bool run_doctor(const PolicyArguments& arguments, bool as_json,
                const std::optional<std::string>& bundle);
bool run_drill(const ModelArguments& model, const PolicyArguments& arguments, bool as_json);

}  // namespace denserun::cli

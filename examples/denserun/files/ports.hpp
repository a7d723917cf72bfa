#pragma once

// Connects the files of a command line to a model's inputs and outputs.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "denserun/model.hpp"

namespace denserun::cli {

/// The file given for each of `specs`, if any. An argument is NAME=FILE, or else a FILE that goes
/// to the first one not yet taken. `kind` is "input" or "output".
std::vector<std::optional<std::string>> assign_files(const std::vector<std::string>& arguments,
                                                     const std::vector<TensorSpec>& specs,
                                                     std::string_view kind);

}  // namespace denserun::cli

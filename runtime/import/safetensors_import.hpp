#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "import/imported.hpp"

namespace denserun {

/// Reads a state dict of linear layers as a chain, in the natural order of their names, with one
/// of `activations` after each. Throws Error (kBadModel, kUnsupportedModel or kInvalidArgument).
Imported import_safetensors(std::string_view bytes, const LoadOptions& options);

}  // namespace denserun

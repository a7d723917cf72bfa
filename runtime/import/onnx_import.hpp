#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "import/imported.hpp"
#include "import/onnx_constant.hpp"

namespace denserun {

/// The fused graph of an ONNX file, with the outputs and sizes that `options` give. Throws Error
/// (kBadModel, kUnsupportedModel or kInvalidArgument), naming the nodes at fault.
Imported import_onnx(std::string_view bytes, const onnx::ModelFolder& folder,
                     const LoadOptions& options);

}  // namespace denserun

#pragma once

#include <filesystem>
#include <optional>

#include "import/onnx_proto.hpp"
#include "import/tensor.hpp"

namespace denserun::onnx {

/// Where external data is looked for. A model that came from memory has no such place.
using ModelFolder = std::optional<std::filesystem::path>;

/// Decodes a tensor, reading its external data if it has any. That data must lie within `folder`.

Tensor decode_constant(const TensorProto& tensor, const ModelFolder& folder);

/// Where a tensor that has been decoded has its external data.
std::filesystem::path external_file(const TensorProto& tensor, const ModelFolder& folder);

}  // namespace denserun::onnx

#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

#include "import/onnx_proto.hpp"

namespace denserun::onnx {

/// A tensor that is known at import. Its values are in `floats` or `integers`, by its type.
struct Constant {
  std::vector<std::size_t> shape;
  std::vector<float> floats;
  std::vector<std::int64_t> integers;
};

/// Where external data is looked for. A model that came from memory has no such place.
using ModelFolder = std::optional<std::filesystem::path>;

/// Decodes a tensor, reading its external data if it has any. That data must lie within `folder`.
Constant decode_constant(const TensorProto& tensor, const ModelFolder& folder);

}  // namespace denserun::onnx

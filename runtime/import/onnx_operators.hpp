#pragma once

// The supported operators, in tables by family. docs/onnx.md lists them too.

#include <array>
#include <span>

#include "import/onnx_node.hpp"

namespace denserun::onnx {

/// A node's outputs. Optional ones at the end may be left out.
using Tensors = std::vector<Tensor>;

struct Translator {
  std::string_view op_type;
  Tensors (*translate)(const NodeContext& context);
};

std::span<const Translator> elementwise_operators();
std::span<const Translator> layer_operators();
std::span<const Translator> shape_operators();
std::span<const Translator> window_operators();
std::span<const Translator> recurrent_operators();
std::span<const Translator> quantised_operators();
std::span<const Translator> einsum_operators();

/// All those of the default domain.
inline auto standard_operators() {
  return std::array{elementwise_operators(), layer_operators(),     shape_operators(),
                    window_operators(),      recurrent_operators(), quantised_operators(),
                    einsum_operators()};
}

/// Null if there is none of that name.
const Translator* find_standard_operator(std::string_view op_type);

/// Those of the domain com.microsoft, which ONNX Runtime's quantiser writes.
std::span<const Translator> microsoft_operators();

/// Those of the domain ai.onnx.ml.
std::span<const Translator> classical_operators();
std::span<const Translator> encoder_operators();

/// Those of the domain denserun, which from_sklearn writes.
std::span<const Translator> own_operators();

}  // namespace denserun::onnx

#pragma once

// A state dict does not say in which order its layers come.

#include <string>
#include <vector>

#include "import/safetensors_file.hpp"

namespace denserun::safetensors {

struct Layer {
  std::string name;
  const Entry* weight = nullptr;
  const Entry* bias = nullptr;

  [[nodiscard]] std::size_t inputs() const { return weight->shape[1]; }
  [[nodiscard]] std::size_t outputs() const { return weight->shape[0]; }
};

/// Each one's name and widths.
std::string describe(const std::vector<Layer>& layers);

/// The layers in the order of `names`. Without names, in the only order in which their widths form
/// a chain, while those whose names differ only in numbers stay as they are given. Throws Error if
/// there is no such order, or more than one.
std::vector<Layer> in_order(const std::vector<Layer>& layers,
                            const std::vector<std::string>& names);

}  // namespace denserun::safetensors

#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace denserun::safetensors {

/// One tensor, known to lie within its file.
struct Entry {
  std::string type;
  std::vector<std::size_t> shape;
  std::string_view bytes;

  /// Throws Error unless it holds floats, and as many as its shape says.
  [[nodiscard]] std::vector<float> floats() const;
};

/// The tensors by name. They point into `bytes`. Throws Error (kBadModel or kUnsupportedModel).
std::map<std::string, Entry> parse(std::string_view bytes);

}  // namespace denserun::safetensors

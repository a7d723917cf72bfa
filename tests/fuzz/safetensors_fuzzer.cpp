// An input is the JSON header, a line end and the tensors' bytes. The header's length is put before
// it here, so that a mutation can make the header longer or shorter. A whole file is tried as it
// is.

#include <algorithm>

#include "model_oracle.hpp"

namespace denserun::fuzzing {
namespace {

/// The number of activations must be that of the layers.
void check_state_dict(std::string_view bytes) {
  LoadOptions options;
  for (const char* activation : {"selu", "none", "softmax"}) {
    options.activations.emplace_back(activation);
    check_import(bytes, options);
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view input = as_text(data, size);
  if (!input.starts_with('{')) {
    check_state_dict(input);
    return 0;
  }
  const std::uint64_t length = std::min(input.find('\n'), size - 1) + 1;
  check_state_dict(
      cat(std::string_view(reinterpret_cast<const char*>(&length), sizeof length), input));
  return 0;
}

}  // namespace denserun::fuzzing

#include "model_oracle.hpp"

namespace denserun::fuzzing {

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  check_import(as_text(data, size));
  return 0;
}

}  // namespace denserun::fuzzing

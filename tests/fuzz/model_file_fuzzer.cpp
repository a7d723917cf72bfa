#include <cstring>

#include "model_oracle.hpp"
#include "support/hash.hpp"

namespace denserun::fuzzing {
namespace {

/// Makes the header's size and checksum fit, without which no mutation would reach the contents.
std::string resealed(std::string bytes) {
  constexpr std::size_t kChecksumAt = 8;
  constexpr std::size_t kChecksummedFrom = 16;
  constexpr std::size_t kSizeAt = 24;
  const auto put = [&](std::size_t at, std::uint64_t word) {
    std::memcpy(&bytes[at], &word, sizeof word);
  };
  if (bytes.size() < kSizeAt + sizeof(std::uint64_t)) return bytes;
  put(kSizeAt, bytes.size());
  put(kChecksumAt, hash_bytes(std::string_view(bytes).substr(kChecksummedFrom)));
  return bytes;
}

void check_model_file(std::string_view bytes) {
  const std::optional<Model> model = load_model(resealed(std::string(bytes)));
  if (!model) return;
  // A mutation may part the weights from the stored answers, so those need not be right.
  const Model copy = saved_and_loaded(*model);
  expect(copy.describe() == model->describe() &&
             answers_its_samples(copy) == answers_its_samples(*model),
         "a saved model loads as itself");
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  check_model_file(as_text(data, size));
  return 0;
}

}  // namespace denserun::fuzzing

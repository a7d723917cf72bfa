// Compiled for this very machine.

#include "machine.hpp"

#include <array>
#include <cstring>

namespace denserun::bench {
namespace {

#if defined(__AVX512F__)
constexpr std::size_t kVectorBytes = 64;
#elif defined(__AVX__)
constexpr std::size_t kVectorBytes = 32;
#else
constexpr std::size_t kVectorBytes = 16;
#endif

using Vector = float __attribute__((vector_size(kVectorBytes)));
constexpr std::size_t kVectorFloats = kVectorBytes / sizeof(float);

/// Calls `step(sum, index)` for `steps` steps, over enough sums to hide any unit's latency.
void run_chains(std::size_t steps, auto step) {
  constexpr std::size_t kSums = 12;
  volatile float opaque = 1;
  std::array<Vector, kSums> sums{};
  for (Vector& sum : sums) sum += opaque;
  for (std::size_t first = 0; first + kSums <= steps; first += kSums) {
#pragma GCC unroll 12
    for (std::size_t i = 0; i < kSums; ++i) step(sums[i], first + i);
  }
  Vector total{};
  for (const Vector& sum : sums) total += sum;
  for (std::size_t lane = 0; lane < kVectorFloats; ++lane) opaque = total[lane];
}

}  // namespace

Contender multiply_adds(std::size_t count) {
  return [count] {
    run_chains(count / kVectorFloats, [](Vector& sum, std::size_t) { sum = sum * 0.5F + 3.0F; });
  };
}

Contender read_through(const Floats& values) {
  return [&values] {
    run_chains(values.size() / kVectorFloats,
               [data = values.data()](Vector& sum, std::size_t index) {
                 Vector next;
                 std::memcpy(&next, data + index * kVectorFloats, sizeof next);
                 sum += next;
               });
  };
}

}  // namespace denserun::bench

#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <random>

namespace denserun {

/// Decides which chunks are spot-checked. Every hundred rows earn the check of one, so all chunks
/// of 300 rows or more are checked, and smaller ones as often as that budget allows.
class Sampler {
 public:
  static constexpr std::size_t kRowsPerChunk = 3;  ///< The first, the last and a random one.
  static constexpr std::size_t kRowsPerCheck = 100;

  explicit Sampler(std::uint32_t seed) : random_(seed) {}

  /// If this chunk is to be checked, its random row.
  std::optional<std::size_t> pick(std::size_t rows) {
    const std::size_t cost = std::min(rows, kRowsPerChunk) * kRowsPerCheck;
    credit_ = std::min(credit_ + rows, kMostCredit);
    if (credit_ < cost) return std::nullopt;
    credit_ -= cost;
    if (rows < kRowsPerChunk) return 0;
    return std::uniform_int_distribution<std::size_t>(1, rows - 2)(random_);
  }

 private:
  /// Enough to check a session's first ten chunks, however small.
  static constexpr std::size_t kMostCredit = 10 * kRowsPerChunk * kRowsPerCheck;

  std::size_t credit_ = kMostCredit;
  std::minstd_rand random_;
};

}  // namespace denserun

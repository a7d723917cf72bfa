#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>

#include "denserun/health.hpp"
#include "support/time.hpp"

namespace denserun {

/// Counts whole numbers by the first of `kBounds` that they do not exceed. It takes no lock.
template <const auto& kBounds>
class AtomicHistogram {
 public:
  void add(std::uint64_t value) {
    const auto bucket = std::ranges::lower_bound(kBounds, value) - kBounds.begin();
    counts_[bucket].fetch_add(1, std::memory_order_relaxed);
    sum_.fetch_add(value, std::memory_order_relaxed);
  }

  /// Counts one that is known to be in the first bucket, and leaves it out of the sum.
  void add_least() { counts_[0].fetch_add(1, std::memory_order_relaxed); }

  /// `per_unit` of the numbers that were added make one of those in the result.
  [[nodiscard]] Histogram snapshot(double per_unit) const {
    Histogram result;
    for (const std::uint64_t bound : kBounds)
      result.bounds.push_back(static_cast<double>(bound) / per_unit);
    result.counts.assign(counts_.begin(), counts_.end());
    result.sum = static_cast<double>(sum_) / per_unit;
    return result;
  }

 private:
  std::array<std::atomic<std::uint64_t>, kBounds.size() + 1> counts_{};
  std::atomic<std::uint64_t> sum_ = 0;
};

/// What a runtime has done. Any thread may add to it, with no lock.
struct Counters {
  static constexpr auto kNanoseconds = std::to_array<std::uint64_t>(
      {10'000, 30'000, 100'000, 300'000, 1'000'000, 3'000'000, 10'000'000, 30'000'000, 100'000'000,
       300'000'000, 1'000'000'000, 3'000'000'000, 10'000'000'000});
  static constexpr auto kRows =
      std::to_array<std::uint64_t>({1, 4, 16, 64, 256, 1024, 4096, 16384, 65536});

  static std::uint64_t in_nanoseconds(Duration time) {
    return static_cast<std::uint64_t>(std::chrono::nanoseconds(time).count());
  }

  /// For a call on the CPU that was too short to time. A single row takes one locked instruction.
  void add_quick_call(std::size_t rows) {
    if (rows == 1) {
      ++quick_single_rows;
    } else {
      cpu_rows += rows;
      call_time.add_least();
    }
  }

  void copy_to(Health& health) const {
    health.gpu_rows = gpu_rows;
    const std::uint64_t singles = quick_single_rows;
    health.cpu_rows = cpu_rows + singles;
    health.checked_rows = checked_rows;
    health.late_rows = late_rows;
    health.hedged_rows = hedged_rows;
    health.call_seconds = call_time.snapshot(std::nano::den);
    health.call_seconds.counts[0] += singles;
    health.queue_seconds = queue_time.snapshot(std::nano::den);
    health.job_rows = job_rows.snapshot(1);
  }

  std::atomic<std::uint64_t> gpu_rows = 0;
  std::atomic<std::uint64_t> cpu_rows = 0;
  std::atomic<std::uint64_t> quick_single_rows = 0;  ///< Neither in cpu_rows nor in call_time.
  std::atomic<std::uint64_t> checked_rows = 0;
  std::atomic<std::uint64_t> late_rows = 0;
  std::atomic<std::uint64_t> hedged_rows = 0;
  AtomicHistogram<kNanoseconds> call_time;
  AtomicHistogram<kNanoseconds> queue_time;
  AtomicHistogram<kRows> job_rows;
};

}  // namespace denserun

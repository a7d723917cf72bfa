#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "support/time.hpp"

namespace denserun {

/// How long one model takes on one processor, by the number of rows.
///
/// It keeps a measured point for each power of two, because no straight line fits: a single row is
/// bound by the round trip or by reading the weights, and a batch by arithmetic. It takes no lock.
/// Of two updates at the same moment one may be lost, which an estimate can afford.
///
/// With no points, every estimate is zero.
class CostCurve {
 public:
  static constexpr std::size_t kSizeClasses = 32;
  static constexpr std::chrono::seconds kRefreshInterval{10};

  static std::size_t size_class(std::size_t rows);

  /// Takes a careful measurement as it is. It forgets larger sizes that this shows to be outdated,
  /// which might otherwise look too slow ever to be tried again.
  void set(std::size_t rows, Duration time);
  /// Moves part of the way to a real call's time, and only a little if that is far slower.
  void record(std::size_t rows, Duration time);
  void clear() { known_ = 0; }

  [[nodiscard]] bool is_empty() const { return known_ == 0; }

  /// The best guess, on the line through the points on either side.
  [[nodiscard]] Duration typical(std::size_t rows) const;
  /// A cautious guess, which takes the time beyond the nearest smaller point as proportional.
  [[nodiscard]] Duration at_most(std::size_t rows) const;
  /// The same, from the quickest that each point has been since the last clear().
  [[nodiscard]] Duration at_best(std::size_t rows) const;

  /// The most of `rows` that at_most() allows in `time`, give or take a half. At least one.
  [[nodiscard]] std::size_t rows_within(Duration time, std::size_t rows) const;

  /// Whether it is time to measure this size again. It says so at intervals that double up to
  /// kRefreshInterval, so that one unlucky measurement does not decide for long.
  bool claim_refresh(std::size_t rows, TimePoint now);

 private:
  struct alignas(8) Point {
    float rows = 0;
    float seconds = 0;

    [[nodiscard]] double scaled_to(std::size_t other_rows) const;
  };

  struct SizeClass {
    std::atomic<Point> latest{};
    std::atomic<Point> best{};
    std::atomic<TimePoint> next_refresh = TimePoint::min();
    std::atomic<Duration> refresh_interval{std::chrono::milliseconds(100)};
  };

  void store(std::size_t rows, Duration time);

  /// The known class that is nearest to `rows` from below, or failing that from above.
  /// REQUIRES: `known` is not zero.
  [[nodiscard]] const SizeClass& nearest(std::size_t rows, std::uint32_t known) const;

  std::array<SizeClass, kSizeClasses> classes_;
  std::atomic<std::uint32_t> known_ = 0;  // A bit for each class that has a point.
};

}  // namespace denserun

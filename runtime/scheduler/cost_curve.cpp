#include "scheduler/cost_curve.hpp"

#include <algorithm>
#include <bit>

namespace denserun {
namespace {

/// No estimate is longer, so that sums and multiples of them cannot overflow.
constexpr double kLongestSeconds = 86400;

Duration from_seconds(double seconds) {
  return std::chrono::round<Duration>(
      std::chrono::duration<double>(std::min(seconds, kLongestSeconds)));
}

/// A bit for each of the first `count` classes.
std::uint32_t first_classes(std::size_t count) {
  return static_cast<std::uint32_t>((std::uint64_t{1} << count) - 1);
}

std::size_t lowest(std::uint32_t classes) { return std::countr_zero(classes); }
std::size_t highest(std::uint32_t classes) { return std::bit_width(classes) - 1; }

}  // namespace

double CostCurve::Point::scaled_to(std::size_t other_rows) const {
  return seconds * std::max(1.0, static_cast<double>(other_rows) / rows);
}

std::size_t CostCurve::size_class(std::size_t rows) {
  return std::min<std::size_t>(std::bit_width(rows | 1), kSizeClasses) - 1;
}

void CostCurve::store(std::size_t rows, Duration time) {
  if (time <= Duration::zero()) return;  // The clock is too coarse to say.
  const Point point{static_cast<float>(rows), std::chrono::duration<float>(time).count()};
  const std::uint32_t bit = 1U << size_class(rows);
  SizeClass& own = classes_[size_class(rows)];
  const bool is_new = (known_ & bit) == 0;
  own.latest.store(point, std::memory_order_relaxed);
  if (is_new || point.seconds < own.best.load().scaled_to(rows)) own.best = point;
  if (is_new) known_ |= bit;
}

void CostCurve::set(std::size_t rows, Duration time) {
  if (time <= Duration::zero()) return;
  store(rows, time);
  const Point measured = classes_[size_class(rows)].latest;
  for (std::size_t larger = size_class(rows) + 1; larger < kSizeClasses; ++larger) {
    const Point point = classes_[larger].latest;
    if (point.seconds > 2 * measured.scaled_to(static_cast<std::size_t>(point.rows)))
      known_ &= ~(1U << larger);
  }
}

void CostCurve::record(std::size_t rows, Duration time) {
  if (time <= Duration::zero() || is_empty()) return store(rows, time);
  // The first call of a size may have had to allocate memory or load kernels.
  if ((known_ & (1U << size_class(rows))) == 0) return store(rows, std::min(time, at_most(rows)));
  // Noise only ever adds time, so a quick call says more than a slow one.
  const Duration before = typical(rows);
  set(rows,
      time < before ? before - (before - time) / 4 : before + std::min(time - before, before) / 8);
}

Duration CostCurve::typical(std::size_t rows) const {
  const std::uint32_t known = known_;
  if (known == 0) return {};
  const auto x = static_cast<float>(rows);
  const std::size_t own = size_class(rows);
  const bool is_past_own = classes_[own].latest.load().rows <= x;
  const std::uint32_t below = known & first_classes(is_past_own ? own + 1 : own);
  const std::uint32_t above = known & ~below;
  if (below == 0) return from_seconds(classes_[lowest(above)].latest.load().seconds);

  // Beyond the last point, the first gives a steadier slope than a neighbour would.
  const Point from = classes_[highest(below)].latest;
  const Point other = classes_[lowest(above != 0 ? above : below)].latest;
  if (other.rows == from.rows) return from_seconds(from.seconds);
  const double slope = double{other.seconds - from.seconds} / (other.rows - from.rows);
  return from_seconds(from.seconds + (above != 0 ? slope : std::max(slope, 0.0)) * (x - from.rows));
}

Duration CostCurve::at_most(std::size_t rows) const {
  const std::uint32_t known = known_;
  return known == 0 ? Duration() : from_seconds(nearest(rows, known).latest.load().scaled_to(rows));
}

Duration CostCurve::at_best(std::size_t rows) const {
  const std::uint32_t known = known_;
  return known == 0 ? Duration() : from_seconds(nearest(rows, known).best.load().scaled_to(rows));
}

std::size_t CostCurve::rows_within(Duration time, std::size_t rows) const {
  while (rows > 1 && at_most(rows) > time) rows /= 2;
  return rows;
}

bool CostCurve::claim_refresh(std::size_t rows, TimePoint now) {
  SizeClass& own = classes_[size_class(rows)];
  TimePoint due = own.next_refresh;
  const Duration interval = own.refresh_interval;
  if (now < due || !own.next_refresh.compare_exchange_strong(due, now + interval)) return false;
  own.refresh_interval = std::min<Duration>(2 * interval, kRefreshInterval);
  return true;
}

const CostCurve::SizeClass& CostCurve::nearest(std::size_t rows, std::uint32_t known) const {
  const std::uint32_t below = known & first_classes(size_class(rows) + 1);
  return classes_[below != 0 ? highest(below) : lowest(known)];
}

}  // namespace denserun

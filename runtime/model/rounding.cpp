#include "model/rounding.hpp"

#include <algorithm>
#include <limits>

#include "model/functions.hpp"
#include "model/traits.hpp"
#include "support/hash.hpp"
#include "support/text.hpp"

namespace denserun {
namespace {

/// The largest relative error of one fp32 operation. Its variance is about a sixth of the square.
constexpr double kUnit = 0x1p-24;
/// The typical relative error of the kernels' exp, log and their kin.
constexpr double kApproximation = 2 * kUnit;
/// They may also give zero a little before fp32 underflows.
constexpr double kUnderflow = 1e-35;
constexpr double kSmallestNormal = std::numeric_limits<float>::min();

bool is_denormal(double x) { return x != 0 && std::abs(x) < kSmallestNormal; }

/// The kernels' formulas for these cancel against a term of this size, so their error does not
/// shrink with the result.
double cancelled_term(const Activation& activation, double x) {
  switch (activation.kind) {
    case Activation::Kind::kElu:
      return x < 0 ? std::abs(activation.alpha) : 0;
    case Activation::Kind::kTanh:
      return std::min(1.0, 8 * std::abs(x));
    case Activation::Kind::kGelu:
      return std::min(1.0, std::abs(x));
    case Activation::Kind::kSoftplus:
    case Activation::Kind::kErf:
      return 1;
    case Activation::Kind::kSin:
      return 2 * std::min(1.0, std::abs(x));
    case Activation::Kind::kCos:
      return 2;
    default:
      return 0;
  }
}

}  // namespace

void Sum::add(float factor, float other_factor) {
  const double term = double{factor} * other_factor;
  if (term == 0) return;
  total_ += term;
  magnitude_ += finite_magnitude(term);
  squared_totals_ += total_ * total_;
  in_fp32_ += static_cast<float>(term);
  ++terms_;
  all_whole_ = all_whole_ && term == std::trunc(term);
  if (is_denormal(factor) || is_denormal(other_factor) || is_denormal(term))
    flushable_ += std::abs(term);
}

double Sum::typical_error() const {
  if (magnitude_ + flushable_ >= std::numeric_limits<float>::max())
    return std::numeric_limits<double>::infinity();
  if (!std::isfinite(total_)) return 0;
  if (terms_ <= 1 || (all_whole_ && magnitude_ <= 1 / kUnit)) return flushable_;
  // The totals along the way are known for the order given. In other orders they drift towards the
  // total; and a sum that is split into lanes may get the terms of one sign in one lane.
  const double in_any_order = terms_ * total_ * total_ / 3;
  const double in_lanes = magnitude_ * magnitude_ * (1 + terms_ / 700.0);
  const double deviation = kUnit * std::sqrt((squared_totals_ + in_any_order + in_lanes) / 6);
  return std::max(deviation, std::abs(in_fp32_ - total_)) + flushable_;
}

Rounding Rounding::trial(unsigned number) {
  Rounding rounding;
  rounding.random_.seed(static_cast<std::uint32_t>(hash_bytes(cat(number / 2))));
  rounding.direction_ = number % 2 == 0 ? 1 : -1;
  rounding.is_biased_ = number < 2;
  return rounding;
}

Rounding Rounding::broken(unsigned number) {
  Rounding rounding = trial(number);
  rounding.is_broken_ = true;
  return rounding;
}

float Rounding::store(double x) const {
  return direction_ < 0 && is_denormal(x) ? 0 : static_cast<float>(x);
}

float Rounding::apply(const Activation& activation, float x) {
  if (traits_of(activation.kind).is_exact()) return store(denserun::apply(activation, x));
  // The others scale x first, which rounds it.
  const bool is_periodic =
      activation.kind == Activation::Kind::kSin || activation.kind == Activation::Kind::kCos;
  const double y =
      denserun::apply(activation, is_periodic ? x : approximate(x, kApproximation * std::abs(x)));
  const double size = std::abs(y) + cancelled_term(activation, x);
  return store(approximate(y, kApproximation * size + kUnderflow));
}

float Rounding::combine(Arithmetic::Kind kind, float a, float b) {
  const double y = denserun::combine(kind, a, b);
  if (traits_of(kind).is_exact()) return store(y);
  // The GPU takes exp(b * log(a)).
  const double gain = 1 + finite_magnitude(b) + finite_magnitude(std::log(std::abs(y)));
  return store(approximate(y, kApproximation * gain * std::abs(y)));
}

float Rounding::multiply_add(float x, float scale, float shift) {
  const double product = double{x} * store(scale);
  const double lost_unless_fused = std::isfinite(product) ? product - store(product) : 0;
  return perturb(product + store(shift), shift == 0 ? 0 : lost_unless_fused);
}

float Rounding::scale_down(float a, float b) {
  const double y = double{a} / b;
  return perturb(y, kUnit * finite_magnitude(y));
}

float Rounding::product(double total, double typical_error) {
  return perturb(total, is_broken_ ? 1 + std::abs(total) : typical_error);
}

double Rounding::noise() {
  const double uniform = static_cast<double>(random_()) / std::minstd_rand::max() * 2 - 1;
  return direction_ * (uniform + std::copysign(0.5, uniform));
}

float Rounding::perturb(double x, double typical_error) {
  if (direction_ == 0) return store(x);
  const double error = kExaggeration * noise() * typical_error;
  return store(error == 0 ? x : x + error);
}

double Rounding::approximate(double x, double typical_error) {
  if (direction_ == 0) return x;
  const double factor = is_biased_ ? direction_ : noise();
  return std::isfinite(x) ? x + kExaggeration * factor * typical_error : x;
}

}  // namespace denserun

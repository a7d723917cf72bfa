#pragma once

// Vectorised activations, for kernels.cpp alone. Eigen's min and max return their left operand
// when it is NaN, so x always stands on the left.

#include <cstring>

#include "cpu/lanes.hpp"
#include "denserun/activation.hpp"

namespace denserun {
namespace {

/// exp(x) for x from -88, where it gives zero, to 88; within 2e-7 of itself. It is half the work of
/// Eigen's, which covers a wider range. x is n * log(2) + r, and exp(r) a minimax polynomial.
inline Lanes bounded_exp(const Lanes& x) {
  // Adding this rounds to a whole number, and leaves the exponent bits of 2^n at the low end.
  constexpr float kRounder = 0x1.8p23F + 127;
  const Lanes rounded = x * 1.44269504F + kRounder;
  const Lanes n = rounded - kRounder;
  const Lanes r = x - n * 0.693359375F + n * 2.12194440e-4F;
  const Lanes series =
      1.0F +
      r * (0.999999707F +
           r * (0.499991491F + r * (0.166676366F + r * (0.0418979856F + r * 0.00829031320F))));
  return series * shift_bits_left(rounded, 23);
}

inline Lanes exp_of_negative(const Lanes& x) { return bounded_exp(x.max(-88.0F)); }

/// A minimax quotient of polynomials: within 8e-7, and never beyond one.
inline Lanes hyperbolic_tangent(const Lanes& x) {
  const Lanes bounded = x.max(-7.6F).min(7.6F);
  const Lanes s = bounded.square();
  const Lanes above = 1.0F + s * (1.29595544e-1F + s * (2.98776136e-3F + s * 1.18357120e-5F));
  const Lanes below = 1.0F + s * (4.62928182e-1F +
                                  s * (2.39648869e-2F + s * (2.43917811e-4F + s * 2.59178859e-7F)));
  return bounded * above / below;
}

inline Lanes sigmoid(const Lanes& x) {
  return exp_of_negative(x.min(0.0F)) / (1.0F + exp_of_negative(-x.abs()));
}

/// Squaring lets the result overflow and underflow where it should.
inline Lanes exponential(const Lanes& x) {
  return bounded_exp((0.5F * x).max(-88.0F).min(88.0F)).square();
}

/// erfc(x) for x from zero to 8, by Abramowitz and Stegun's formula 7.1.26: within 1.5e-7.
inline Lanes error_complement(const Lanes& x) {
  const Lanes t = (1.0F + 0.3275911F * x).inverse();
  const Lanes series =
      t * (0.254829592F +
           t * (-0.284496736F + t * (1.421413741F + t * (-1.453152027F + t * 1.061405429F))));
  return series * bounded_exp(-x * x);
}

inline Lanes error_function(const Lanes& x) {
  const Lanes sign = (x * 1e30F).max(-1.0F).min(1.0F);
  return sign * (1.0F - error_complement(x.abs().min(8.0F)));
}

inline Lanes gelu(const Lanes& x) {
  const Lanes size = x.abs().min(10.0F);
  return x.max(0.0F) - 0.5F * size * error_complement(0.707106781F * size);
}

/// tanh(log(1 + e)) is n / (n + 2), where n is e * (e + 2).
inline Lanes mish(const Lanes& x) {
  const Lanes e = exponential(x.min(20.0F));
  const Lanes n = e * (e + 2.0F);
  return x * (n / (n + 2.0F));
}

/// Eigen's own square root is approximate, and mistakes infinity on some instruction sets.
inline Lanes square_root(const Lanes& x) {
  return x.unaryExpr([](float value) { return __builtin_sqrtf(value); });
}

/// The last values go through a whole vector too, so a value's result does not depend on its place.
template <class Function>
[[gnu::flatten]] void transform(const float* x, std::size_t count, float* y, Function function) {
  Lanes last = Lanes::Zero();
  const std::size_t left_over = count % kLanes;
  const std::size_t whole = count - left_over;
  for (std::size_t i = 0; i < whole; i += kLanes) store(function(load(x + i)), y + i);
  if (left_over == 0) return;
  copy_few(x + whole, left_over, last.data());
  last = function(last);
  copy_few(last.data(), left_over, y + whole);
}

/// `y` may be `x`.
inline void activate(Activation activation, const float* x, std::size_t count, float* y) {
  using Kind = Activation::Kind;
  const float alpha = activation.alpha;
  const float beta = activation.beta;
  const auto apply = [&](auto function) { transform(x, count, y, function); };
  switch (activation.kind) {
    case Kind::kIdentity:
      if (x != y) std::memcpy(y, x, count * sizeof(float));
      return;
    case Kind::kRelu:
      return apply([](const Lanes& v) -> Lanes { return v.max(0.0F); });
    case Kind::kLeakyRelu:
      return apply([=](const Lanes& v) -> Lanes { return v.max(0.0F) + alpha * v.min(0.0F); });
    case Kind::kElu:
      return apply([=](const Lanes& v) -> Lanes {
        return v.max(0.0F) + alpha * (exp_of_negative(v.min(0.0F)) - 1.0F);
      });
    case Kind::kClip:
      return apply([=](const Lanes& v) -> Lanes { return v.max(alpha).min(beta); });
    case Kind::kSigmoid:
      return apply([](const Lanes& v) { return sigmoid(v); });
    case Kind::kTanh:
      return apply([](const Lanes& v) { return hyperbolic_tangent(v); });
    case Kind::kSoftplus:
      return apply(
          [](const Lanes& v) -> Lanes { return v.max(0.0F) + exp_of_negative(-v.abs()).log1p(); });
    case Kind::kSilu:
      return apply([](const Lanes& v) -> Lanes { return v * sigmoid(v); });
    case Kind::kGelu:
      return apply([](const Lanes& v) { return gelu(v); });
    case Kind::kGeluTanh:
      return apply([](const Lanes& v) -> Lanes {
        return v * sigmoid(v * (1.5957691216F + 0.0713548163F * v * v));
      });
    case Kind::kMish:
      return apply([](const Lanes& v) { return mish(v); });
    case Kind::kAbs:
      return apply([](const Lanes& v) -> Lanes { return v.abs(); });
    case Kind::kExp:
      return apply([](const Lanes& v) { return exponential(v); });
    case Kind::kLog:
      return apply([](const Lanes& v) -> Lanes { return v.log(); });
    case Kind::kSqrt:
      return apply([](const Lanes& v) { return square_root(v); });
    case Kind::kErf:
      return apply([](const Lanes& v) { return error_function(v); });
    case Kind::kSin:
      return apply([](const Lanes& v) -> Lanes { return v.sin(); });
    case Kind::kCos:
      return apply([](const Lanes& v) -> Lanes { return v.cos(); });
    case Kind::kFloor:
      return apply([](const Lanes& v) -> Lanes { return v.floor(); });
    case Kind::kCeil:
      return apply([](const Lanes& v) -> Lanes { return v.ceil(); });
    case Kind::kRound:
      return apply([](const Lanes& v) -> Lanes { return v.rint(); });
  }
}

}  // namespace
}  // namespace denserun

#include "model/estimate.hpp"

#include <algorithm>
#include <numbers>

namespace denserun {
namespace {

constexpr double kLargestFloat = std::numeric_limits<float>::max();
/// Covers a processor that flushes denormals to zero.
constexpr double kSmallestFloat = std::numeric_limits<float>::min();

Estimate unknown(double value) { return {value, Estimate::kUnknown}; }

bool sign_is_uncertain(const Estimate& x) {
  const double size = std::abs(x.value);
  return (x.error > 0 && x.error >= size) || (size > 0 && size - x.error < kSmallestFloat);
}

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }

double exact_value(const Activation& activation, double x) {
  using Kind = Activation::Kind;
  const double alpha = activation.alpha;
  if (std::isnan(x)) return x;
  switch (activation.kind) {
    case Kind::kIdentity:
      return x;
    case Kind::kRelu:
      return std::max(x, 0.0);
    case Kind::kLeakyRelu:
      return x < 0 ? alpha * x : x;
    case Kind::kElu:
      return x < 0 ? alpha * std::expm1(x) : x;
    case Kind::kClip:
      return std::clamp(x, alpha, double{activation.beta});
    case Kind::kSigmoid:
      return sigmoid(x);
    case Kind::kTanh:
      return std::tanh(x);
    case Kind::kSoftplus:
      return softplus(x);
    case Kind::kSilu:
      return x * sigmoid(x);
    case Kind::kGelu:
      return x == -std::numeric_limits<double>::infinity()
                 ? 0
                 : x * std::erfc(-x / std::numbers::sqrt2) / 2;
    case Kind::kGeluTanh:
      return x * sigmoid(std::sqrt(8 / std::numbers::pi) * (x + 0.044715 * x * x * x));
    case Kind::kMish:
      return x * std::tanh(softplus(x));
    case Kind::kAbs:
      return std::abs(x);
    case Kind::kExp:
      return std::exp(x);
    case Kind::kLog:
      return std::log(x);
    case Kind::kSqrt:
      return std::sqrt(x);
    case Kind::kErf:
      return std::erf(x);
  }
  return x;
}

/// How far the result moves as x moves within its error.
double spread_of(const Activation& activation, const Estimate& x, double y) {
  using Kind = Activation::Kind;
  const Kind kind = activation.kind;
  // These dip below zero, and their slope stays under 1.13.
  if (kind == Kind::kSilu || kind == Kind::kGelu || kind == Kind::kGeluTanh ||
      kind == Kind::kMish) {
    return 1.13 * x.error;
  }
  // The others have their extremes at the ends of the interval or at zero.
  const double low = x.value - x.error;
  const double high = x.value + x.error;
  double spread = 0;
  for (const double point : {low, std::clamp(0.0, low, high), high}) {
    spread = std::max(spread, std::abs(exact_value(activation, point) - y));
  }
  return spread;
}

/// How far a kernel's formula may be from the function.
double approximation_of(const Activation& activation, double x, double y) {
  using Kind = Activation::Kind;
  switch (activation.kind) {
    case Kind::kRelu:
    case Kind::kLeakyRelu:
    case Kind::kClip:
    case Kind::kAbs:
    case Kind::kSqrt:
      return 0;
    case Kind::kExp:
      return y * (Estimate::kApproximation + 4 * Estimate::kRounding * finite_magnitude(x));
    default:
      return Estimate::kApproximation * (1 + std::abs(y) + finite_magnitude(activation.alpha));
  }
}

Estimate add(const Estimate& a, const Estimate& b) {
  const double magnitude = finite_magnitude(a.value) + finite_magnitude(b.value);
  return rounded(a.value + b.value, a.error + b.error, magnitude, 2);
}

Estimate multiply(const Estimate& a, const Estimate& b) {
  const double product = a.value * b.value;
  if (!std::isfinite(product)) {
    return sign_is_uncertain(a) || sign_is_uncertain(b) ? unknown(product) : Estimate{product};
  }
  // A denormal factor may count as zero.
  const double a_error = a.error + kSmallestFloat;
  const double b_error = b.error + kSmallestFloat;
  const double inherited = (std::abs(a.value) + a_error) * b_error + std::abs(b.value) * a_error;
  return rounded(product, inherited, std::abs(product), 2);
}

Estimate reciprocal(const Estimate& x) {
  const double y = 1 / x.value;
  if (sign_is_uncertain(x) || x.value == 0) return unknown(y);
  if (!std::isfinite(x.value)) return {y};
  return rounded(y, 1 / (std::abs(x.value) - x.error) - std::abs(y), std::abs(y), 2);
}

Estimate power(const Estimate& a, const Estimate& b) {
  const double y = std::pow(a.value, b.value);
  // Zero has a sign, and a negative base has powers only at whole numbers.
  const bool on_an_edge = a.value == 0 ? b.value < 0 : a.value < 0 && b.error > 0;
  if (on_an_edge || sign_is_uncertain(a) || sign_is_uncertain(b)) return unknown(y);
  if (std::isnan(y)) return a.error + b.error > 0 ? unknown(y) : Estimate{y};
  double spread = 0;
  for (const double base : {a.value - a.error, a.value + a.error}) {
    for (const double exponent : {b.value - b.error, b.value + b.error}) {
      spread = std::max(spread, std::abs(std::pow(base, exponent) - y));
    }
  }
  // The GPU takes exp(b * log(a)).
  const double gain = 1 + finite_magnitude(b.value) + finite_magnitude(std::log(std::abs(y)));
  return rounded(y, spread + Estimate::kApproximation * gain * std::abs(y), std::abs(y), 1);
}

Estimate larger(const Estimate& a, const Estimate& b) {
  const double y = a.value > b.value || std::isnan(a.value) ? a.value : b.value;
  return rounded(y, std::max(a.error, b.error), 0, 1);
}

Estimate negative(const Estimate& x) { return {-x.value, x.error}; }

Estimate truth_of(bool truth, const Estimate& a, const Estimate& b) {
  const double value = truth ? 1 : 0;
  const bool close = sign_is_uncertain({a.value - b.value, a.error + b.error});
  return close ? unknown(value) : Estimate{value};
}

Estimate combine_known(Arithmetic::Kind kind, const Estimate& a, const Estimate& b) {
  using Kind = Arithmetic::Kind;
  switch (kind) {
    case Kind::kAdd:
      return add(a, b);
    case Kind::kSubtract:
      return add(a, negative(b));
    case Kind::kMultiply:
      return multiply(a, b);
    case Kind::kDivide:
      return multiply(a, reciprocal(b));
    case Kind::kPower:
      return power(a, b);
    case Kind::kMin:
      return negative(larger(negative(a), negative(b)));
    case Kind::kMax:
      return larger(a, b);
    case Kind::kGreater:
      return truth_of(a.value > b.value, a, b);
    case Kind::kEqual:
      return truth_of(a.value == b.value, a, b);
    case Kind::kMask:
      break;
  }
  const Estimate y = a.value == 0 ? Estimate{} : b;
  return sign_is_uncertain(a) ? unknown(y.value) : y;
}

}  // namespace

bool Estimate::admits(double candidate) const {
  if (is_unknown() || candidate == value) return true;
  return std::isnan(value) ? std::isnan(candidate) : std::abs(candidate - value) <= error;
}

Estimate rounded(double value, double inherited_error, double magnitude, std::size_t operations) {
  const auto steps = static_cast<double>(operations);
  const double error = inherited_error + steps * (Estimate::kRounding * magnitude + kSmallestFloat);
  if (!(magnitude + error < kLargestFloat)) return unknown(value);
  return {value, std::isfinite(value) ? error : 0};
}

Estimate apply(const Activation& activation, const Estimate& x) {
  using Kind = Activation::Kind;
  if (activation.kind == Kind::kIdentity) return x;
  const double y = exact_value(activation, x.value);
  const bool ends_at_zero = activation.kind == Kind::kLog || activation.kind == Kind::kSqrt;
  if (x.is_unknown() || (ends_at_zero && sign_is_uncertain(x))) return unknown(y);
  if (std::isinf(y) && x.error > 0) return unknown(y);
  if (!std::isfinite(y)) return {y};
  const double error = spread_of(activation, x, y) + approximation_of(activation, x.value, y);
  return rounded(y, error, std::abs(y), 2);
}

Estimate combine(Arithmetic::Kind kind, const Estimate& a, const Estimate& b) {
  const Estimate y = combine_known(kind, a, b);
  const bool masked = kind == Arithmetic::Kind::kMask && a.value == 0;
  return a.is_unknown() || (b.is_unknown() && !masked) ? unknown(y.value) : y;
}

}  // namespace denserun

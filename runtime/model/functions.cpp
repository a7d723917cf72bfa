#include "model/functions.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

namespace denserun {
namespace {

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }

}  // namespace

double apply(const Activation& activation, double x) {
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
    case Kind::kSin:
      return std::sin(x);
    case Kind::kCos:
      return std::cos(x);
    case Kind::kFloor:
      return std::floor(x);
    case Kind::kCeil:
      return std::ceil(x);
    case Kind::kRound:
      return std::rint(x);
  }
  return x;
}

double combine(Arithmetic::Kind kind, double a, double b) {
  using Kind = Arithmetic::Kind;
  switch (kind) {
    case Kind::kAdd:
      return a + b;
    case Kind::kSubtract:
      return a - b;
    case Kind::kMultiply:
      return a * b;
    case Kind::kDivide:
      return a / b;
    case Kind::kPower:
      return std::pow(a, b);
    case Kind::kMin:
      return a < b || std::isnan(a) ? a : b;
    case Kind::kMax:
      return a > b || std::isnan(a) ? a : b;
    case Kind::kGreater:
      return a > b ? 1 : 0;
    case Kind::kEqual:
      return a == b ? 1 : 0;
    case Kind::kMask:
      break;
  }
  return a == 0 ? 0 : b;
}

}  // namespace denserun

#include "model/reference.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

namespace denserun {
namespace {

using Row = std::vector<Estimate>;
using Operands = std::span<const Row* const>;

constexpr double kUnknown = std::numeric_limits<double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
constexpr double kLargestFloat = std::numeric_limits<float>::max();
/// Covers a processor that flushes denormals to zero.
constexpr double kSmallestFloat = std::numeric_limits<float>::min();
/// The relative error of one fp32 operation.
constexpr double kRounding = 0x1p-24;
/// Allowed for the kernels' exp, log, tanh and erf, which are within about 1e-6.
constexpr double kApproximation = 4e-6;
/// The kernels may round a smaller probability to zero.
constexpr double kDroppedProbability = 1e-34;

bool is_unknown(const Estimate& x) { return x.error == kUnknown; }

/// The result of a sum or product whose terms add up to `magnitude` in absolute value.
Estimate rounded(double value, double inherited_error, double magnitude, std::size_t operations) {
  const auto steps = static_cast<double>(operations);
  const double error = inherited_error + steps * (kRounding * magnitude + kSmallestFloat);
  if (!(magnitude + error < kLargestFloat)) return {value, kUnknown};
  return {value, std::isfinite(value) ? error : 0};
}

double finite_magnitude(double x) { return std::isfinite(x) ? std::abs(x) : 0; }

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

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
      return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
    case Kind::kSilu:
      return x * sigmoid(x);
    case Kind::kGelu:
      return x == -kUnknown ? 0 : x * std::erfc(-x / std::numbers::sqrt2) / 2;
    case Kind::kGeluTanh:
      return x * sigmoid(std::sqrt(8 / std::numbers::pi) * (x + 0.044715 * x * x * x));
  }
  return kNaN;
}

Estimate apply(const Activation& activation, const Estimate& x) {
  using Kind = Activation::Kind;
  if (activation.kind == Kind::kIdentity) return x;
  const double y = apply(activation, x.value);
  if (is_unknown(x)) return {y, kUnknown};
  if (!std::isfinite(y)) return {y, 0};

  // The extremes lie at the ends of the interval, at zero, or in the dip of SiLU and GELU, whose
  // slope is below 1.13.
  const double low = x.value - x.error;
  const double high = x.value + x.error;
  double spread = 0;
  for (const double point : {low, std::clamp(0.0, low, high), high}) {
    spread = std::max(spread, std::abs(apply(activation, point) - y));
  }
  const Kind kind = activation.kind;
  if (kind == Kind::kSilu || kind == Kind::kGelu || kind == Kind::kGeluTanh)
    spread = 1.13 * x.error;

  const bool exact = kind == Kind::kRelu || kind == Kind::kLeakyRelu || kind == Kind::kClip;
  const double scale = 1 + std::abs(y) + finite_magnitude(activation.alpha);
  return rounded(y, spread + (exact ? 0 : kApproximation * scale), std::abs(y), 1);
}

/// A layer's own rounding gets the worst-case bound, n * u * sum|x * w|. The errors that it
/// inherits are added in quadrature: taken at their worst too, they would grow by the norm of each
/// layer until a deep network admitted anything.
Row evaluate(const Dense& dense, Operands operands) {
  struct Sum {
    double value, magnitude, squared_error;
  };
  const Row& x = *operands[0];
  std::vector<Sum> sums;
  for (const float bias : dense.bias) sums.push_back({bias, finite_magnitude(bias), 0});
  const float* weight = dense.weights.data();
  for (const Estimate& input : x) {
    for (Sum& sum : sums) {
      const double term = input.value * *weight;
      const double error = input.error * finite_magnitude(*weight++);
      sum.value += term;
      sum.magnitude += finite_magnitude(term);
      sum.squared_error += error * error;
    }
  }
  Row y;
  for (const Sum& sum : sums) {
    const double inherited = std::sqrt(sum.squared_error);
    y.push_back(
        apply(dense.activation, rounded(sum.value, inherited, sum.magnitude, x.size() + 4)));
  }
  return y;
}

Row evaluate(const Activate& activate, Operands operands) {
  Row y = *operands[0];
  for (Estimate& each : y) each = apply(activate.activation, each);
  return y;
}

Estimate add(const Estimate& a, const Estimate& b) {
  const double magnitude = finite_magnitude(a.value) + finite_magnitude(b.value);
  return rounded(a.value + b.value, a.error + b.error, magnitude, 2);
}

bool sign_is_uncertain(const Estimate& x) { return x.error > 0 && x.error >= std::abs(x.value); }

Estimate multiply(const Estimate& a, const Estimate& b) {
  const double product = a.value * b.value;
  if (!std::isfinite(product)) {
    return {product, sign_is_uncertain(a) || sign_is_uncertain(b) ? kUnknown : 0};
  }
  const double inherited = (std::abs(a.value) + a.error) * b.error + std::abs(b.value) * a.error;
  return rounded(product, inherited, std::abs(product), 2);
}

Estimate reciprocal(const Estimate& x) {
  const double y = 1 / x.value;
  if (sign_is_uncertain(x) || is_unknown(x) || x.value == 0) return {y, kUnknown};
  if (!std::isfinite(x.value)) return {y, 0};
  return rounded(y, 1 / (std::abs(x.value) - x.error) - std::abs(y), std::abs(y), 2);
}

Estimate combine(Arithmetic::Kind kind, const Estimate& a, const Estimate& b) {
  switch (kind) {
    case Arithmetic::Kind::kAdd:
      return add(a, b);
    case Arithmetic::Kind::kSubtract:
      return add(a, {-b.value, b.error});
    case Arithmetic::Kind::kMultiply:
      return multiply(a, b);
    case Arithmetic::Kind::kDivide:
      return multiply(a, reciprocal(b));
  }
  return {kNaN, 0};
}

Row evaluate(const Affine& affine, Operands operands) {
  Row y = *operands[0];
  for (std::size_t i = 0; i < y.size(); ++i) {
    y[i] = add(multiply(y[i], {affine.scale[i], 0}), {affine.shift[i], 0});
  }
  return y;
}

Row evaluate(const Arithmetic& arithmetic, Operands operands) {
  const Row& a = *operands[0];
  const Row& b = *operands[1];
  Row y(std::max(a.size(), b.size()));
  for (std::size_t i = 0; i < y.size(); ++i) {
    y[i] = combine(arithmetic.kind, a[i % a.size()], b[i % b.size()]);
  }
  return y;
}

std::size_t first_largest(const Row& x) {
  std::size_t best = 0;
  for (std::size_t i = 1; i < x.size() && !std::isnan(x[best].value); ++i) {
    if (!(x[i].value <= x[best].value)) best = i;
  }
  return best;
}

/// log(sum(exp(x))), with each x moved by `direction` times its error.
double log_sum_exp(const Row& x, double direction) {
  double largest = -kUnknown;
  for (const Estimate& each : x) largest = std::max(largest, each.value + direction * each.error);
  double sum = 0;
  for (const Estimate& each : x) sum += std::exp(each.value + direction * each.error - largest);
  return largest + std::log(sum);
}

Row evaluate(const Softmax& softmax, Operands operands) {
  const Row& x = *operands[0];
  if (std::ranges::any_of(x, is_unknown)) return Row(x.size(), {kNaN, kUnknown});
  const double total = log_sum_exp(x, 0);
  if (std::isnan(total)) return Row(x.size(), {kNaN, 0});
  const double total_error = std::max(log_sum_exp(x, 1) - total, total - log_sum_exp(x, -1)) +
                             kApproximation + kRounding * static_cast<double>(x.size());
  Row y;
  for (const Estimate& each : x) {
    const double value = each.value - total;
    const Estimate log = rounded(value, each.error + total_error, finite_magnitude(value), 8);
    const double p = std::exp(value);
    const double highest = std::exp(std::min(value + log.error, kApproximation));
    const double error = std::max(highest - p, p - std::exp(value - log.error));
    y.push_back(softmax.logarithm ? log : Estimate{p, error + kDroppedProbability});
  }
  return y;
}

/// Whether rounding could make `column` the answer of an argmax over `scores`.
bool could_be_largest(const Row& scores, std::size_t column) {
  const std::size_t best = first_largest(scores);
  if (column == best || std::ranges::any_of(scores, is_unknown)) return true;
  const double slack = scores[column].error + scores[best].error;
  return slack > 0 && scores[column].value + slack >= scores[best].value;
}

Row evaluate(const ArgMax& /*argmax*/, Operands operands) {
  const Row& scores = *operands[0];
  Estimate index{static_cast<double>(first_largest(scores)), 0};
  const bool any_unknown = std::ranges::any_of(scores, is_unknown);
  const Estimate& best = scores[first_largest(scores)];
  const auto rivals = std::ranges::count_if(scores, [&](const Estimate& score) {
    return &score != &best && score.value + score.error + best.error >= best.value;
  });
  if (any_unknown || rivals > 0) index.error = kUnknown;
  return {index};
}

Row evaluate(const Input& /*input*/, Operands /*operands*/) { return {}; }

}  // namespace

bool Estimate::admits(double candidate) const {
  if (is_unknown(*this) || candidate == value) return true;
  return std::isnan(value) ? std::isnan(candidate) : std::abs(candidate - value) <= error;
}

ReferenceRow::ReferenceRow(const Graph& graph, std::span<const InputView> inputs, std::size_t row)
    : graph_(graph), values_(graph.nodes().size()) {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const ValueId value = graph.inputs()[i].value;
    const std::size_t width = graph.width(value);
    for (const float x : std::span(inputs[i].data() + row * width, width)) {
      values_[value].push_back({x, 0});
    }
  }
  for (std::size_t value = 0; value < values_.size(); ++value) {
    const Node& node = graph.nodes()[value];
    if (node.operands.empty()) continue;
    std::vector<const Row*> operands;
    for (const ValueId operand : node.operands) operands.push_back(&values_[operand]);
    values_[value] =
        std::visit([&](const auto& each) { return evaluate(each, operands); }, node.operation);
  }
}

const std::vector<Estimate>& ReferenceRow::output(std::size_t index) const {
  return values_[graph_.outputs()[index].value];
}

bool ReferenceRow::admits(std::size_t index, std::span<const float> values) const {
  const Node& node = graph_.nodes()[graph_.outputs()[index].value];
  if (std::holds_alternative<ArgMax>(node.operation)) {
    const Row& scores = values_[node.operands[0]];
    const float column = values[0];
    return column >= 0 && column < static_cast<float>(scores.size()) &&
           column == std::floor(column) &&
           could_be_largest(scores, static_cast<std::size_t>(column));
  }
  return std::ranges::equal(output(index), values, &Estimate::admits);
}

}  // namespace denserun

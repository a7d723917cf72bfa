#include "model/reference.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace denserun {
namespace {

using Row = std::vector<Estimate>;
using RowView = std::span<const Estimate>;
using Operands = std::span<const RowView>;
using Operator = Arithmetic::Kind;

constexpr double kUnknown = Estimate::kUnknown;
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
/// The kernels may round a smaller probability to zero.
constexpr double kDroppedProbability = 1e-34;

bool is_denormal(double x) { return x != 0 && std::abs(x) < std::numeric_limits<float>::min(); }

bool any_unknown(RowView x) { return std::ranges::any_of(x, &Estimate::is_unknown); }

/// The errors that a layer inherits are added in quadrature: taken at their worst, they would grow
/// by the norm of each layer until a deep network admitted anything. Errors of the worst size do
/// sometimes add up to more than that, so a layer's own rounding gets twice its worst-case bound
/// of n * u * sum|x * w|.
Row evaluate(const Dense& dense, Operands operands) {
  struct Sum {
    double value, magnitude, squared_error;
  };
  const RowView x = operands[0];
  std::vector<Sum> sums;
  sums.reserve(dense.bias.size());
  for (const float bias : dense.bias) sums.push_back({bias, finite_magnitude(bias), 0});
  const float* weight = dense.weights.data();
  for (const Estimate& input : x) {
    for (Sum& sum : sums) {
      const double term = input.value * *weight;
      // The CPU takes a denormal factor for zero.
      const bool flushed = is_denormal(input.value) || is_denormal(*weight);
      const double error =
          input.error * finite_magnitude(*weight++) + (flushed ? 2 * std::abs(term) : 0);
      sum.value += term;
      sum.magnitude += finite_magnitude(term);
      sum.squared_error += error * error;
    }
  }
  Row y;
  for (const Sum& sum : sums) {
    const double inherited = std::sqrt(sum.squared_error);
    y.push_back(
        apply(dense.activation, rounded(sum.value, inherited, sum.magnitude, 2 * x.size() + 4)));
  }
  return y;
}

Row evaluate(const Activate& activate, Operands operands) {
  Row y;
  for (const Estimate& each : operands[0]) y.push_back(apply(activate.activation, each));
  return y;
}

Row evaluate(const Affine& affine, Operands operands) {
  Row y(operands[0].size());
  for (std::size_t i = 0; i < y.size(); ++i) {
    const Estimate scaled = combine(Operator::kMultiply, operands[0][i], {affine.scale[i]});
    y[i] = combine(Operator::kAdd, scaled, {affine.shift[i]});
  }
  return y;
}

/// Every processor rounds the sum of two known floats alike, unless it flushes a denormal.
Estimate combine_stored(Operator kind, const Estimate& a, const Estimate& b) {
  const auto is_exact = [](const Estimate& x) {
    return x.error == 0 && (x.value == 0 || std::isnormal(static_cast<float>(x.value)));
  };
  const Estimate y = combine(kind, a, b);
  const Estimate stored{static_cast<float>(y.value)};
  const bool is_sum = kind == Operator::kAdd || kind == Operator::kSubtract;
  return is_sum && is_exact(a) && is_exact(b) && is_exact(stored) ? stored : y;
}

Row evaluate(const Arithmetic& arithmetic, Operands operands) {
  const RowView a = operands[0];
  const RowView b = operands[1];
  Row y(std::max(a.size(), b.size()));
  for (std::size_t i = 0; i < y.size(); ++i) {
    y[i] = combine_stored(arithmetic.kind, a[i % a.size()], b[i % b.size()]);
  }
  return y;
}

std::size_t first_largest(RowView x) {
  std::size_t best = 0;
  for (std::size_t i = 1; i < x.size() && !std::isnan(x[best].value); ++i) {
    if (!(x[i].value <= x[best].value)) best = i;
  }
  return best;
}

/// log(sum(exp(x))), with each x moved by `direction` times its error.
double log_sum_exp(RowView x, double direction) {
  double largest = -kUnknown;
  for (const Estimate& each : x) largest = std::max(largest, each.value + direction * each.error);
  double sum = 0;
  for (const Estimate& each : x) sum += std::exp(each.value + direction * each.error - largest);
  return largest + std::log(sum);
}

Row evaluate(const Softmax& softmax, Operands operands) {
  const RowView x = operands[0];

  const double total = log_sum_exp(x, 0);
  const bool unknown = any_unknown(x);
  if (std::isnan(total)) return Row(x.size(), {kNaN, unknown ? kUnknown : 0});
  const double total_error = std::max(log_sum_exp(x, 1) - total, total - log_sum_exp(x, -1)) +
                             Estimate::kApproximation +
                             Estimate::kRounding * static_cast<double>(x.size());
  Row y;
  for (const Estimate& each : x) {
    const double value = each.value - total;
    const Estimate log = rounded(value, each.error + total_error, finite_magnitude(value), 8);
    const double p = std::exp(value);
    const double highest = std::exp(std::min(value + log.error, Estimate::kApproximation));
    const double error = std::max(highest - p, p - std::exp(value - log.error));
    y.push_back(softmax.logarithm ? log : Estimate{p, error + kDroppedProbability});
    if (unknown) y.back().error = kUnknown;
  }
  return y;
}

/// Whether rounding could make `column` the answer of an argmax over `scores`.
bool could_be_largest(RowView scores, std::size_t column) {
  const std::size_t best = first_largest(scores);
  if (column == best || any_unknown(scores)) return true;
  const double slack = scores[column].error + scores[best].error;
  return slack > 0 && scores[column].value + slack >= scores[best].value;
}

Row evaluate(const ArgMax& /*argmax*/, Operands operands) {
  const RowView scores = operands[0];
  Estimate index{static_cast<double>(first_largest(scores)), 0};
  const Estimate& best = scores[first_largest(scores)];
  const auto rivals = std::ranges::count_if(scores, [&](const Estimate& score) {
    return &score != &best && score.value + score.error + best.error >= best.value;
  });
  if (any_unknown(scores) || rivals > 0) index.error = kUnknown;
  return {index};
}

Row evaluate(const Fill& fill, Operands /*operands*/) {
  Row y;
  for (const float value : fill.values) y.push_back({value});
  return y;
}

Row evaluate(const Concat& /*concat*/, Operands operands) {
  Row y;
  for (const RowView x : operands) y.insert(y.end(), x.begin(), x.end());
  return y;
}

Row evaluate(const Select& select, Operands operands) {
  Row y;
  for (const std::uint32_t column : select.columns) y.push_back(operands[0][column]);
  return y;
}

/// The kernels may add in any order.
Estimate sum_of(RowView x) {
  Estimate sum;
  double magnitude = 0;
  for (const Estimate& each : x) {
    sum = {sum.value + each.value, sum.error + each.error};
    magnitude += finite_magnitude(each.value);
  }
  return rounded(sum.value, sum.error, magnitude, x.size());
}

Estimate mean_of(RowView x) {
  return combine(Operator::kDivide, sum_of(x), {static_cast<double>(x.size())});
}

Row evaluate(const Reduce& reduce, Operands operands) {
  using Kind = Reduce::Kind;
  const RowView x = operands[0];
  if (reduce.kind == Kind::kSum) return {sum_of(x)};
  if (reduce.kind == Kind::kMean) return {mean_of(x)};
  const Operator step = reduce.kind == Kind::kProduct ? Operator::kMultiply
                        : reduce.kind == Kind::kMin   ? Operator::kMin
                                                      : Operator::kMax;
  Estimate y = x[0];
  for (const Estimate& each : x.subspan(1)) y = combine(step, y, each);
  return {y};
}

Row evaluate(const LayerNorm& norm, Operands operands) {
  const Estimate centre = norm.centred ? mean_of(operands[0]) : Estimate{};
  Row y;
  Row squares;
  for (const Estimate& each : operands[0]) {
    y.push_back(combine(Operator::kSubtract, each, centre));
    squares.push_back(combine(Operator::kMultiply, y.back(), y.back()));
  }
  const Estimate variance = combine(Operator::kAdd, mean_of(squares), {norm.epsilon});
  const Estimate deviation = apply({Activation::Kind::kSqrt}, variance);
  for (Estimate& each : y) each = combine(Operator::kDivide, each, deviation);
  return y;
}

Row evaluate(const Lookup& lookup, Operands operands) {
  const Estimate& index = operands[0][0];
  const bool sure = index.error == 0 ||
                    std::rint(index.value - index.error) == std::rint(index.value + index.error);
  const float* entry = lookup.find(static_cast<float>(index.value));
  Row y;
  for (std::size_t i = 0; i < lookup.entry_width; ++i) {
    y.push_back({entry == nullptr ? kNaN : entry[i], sure ? 0 : kUnknown});
  }
  return y;
}

Row evaluate(const Input& /*input*/, Operands /*operands*/) { return {}; }

Row evaluate(const Node& node, const std::vector<Row>& values) {
  Row y;
  std::vector<RowView> operands(node.operands.size());
  for (std::size_t group = 0; group < node.groups; ++group) {
    for (std::size_t i = 0; i < operands.size(); ++i) {
      const RowView whole = values[node.operands[i]];
      const std::size_t width = whole.size() / node.groups;
      operands[i] = whole.subspan(group * width, width);
    }
    const Row part =
        std::visit([&](const auto& each) { return evaluate(each, operands); }, node.operation);
    y.insert(y.end(), part.begin(), part.end());
  }
  return y;
}

/// An input meant for integers may be given any float, and what int64 cannot hold has no answer.
void excuse_non_integers(Row& row) {
  for (Estimate& each : row) {
    const bool fits = std::abs(each.value) < 0x1p61 && each.value == std::trunc(each.value);
    if (!fits) each.error = kUnknown;
  }
}

}  // namespace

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
    if (!node.is_input()) values_[value] = evaluate(node, values_);
  }
  for (const Port& output : graph.outputs()) {
    if (output.spec.type == ElementType::kInt64) excuse_non_integers(values_[output.value]);
  }
}

const std::vector<Estimate>& ReferenceRow::output(std::size_t index) const {
  return values_[graph_.outputs()[index].value];
}

bool ReferenceRow::admits(std::size_t index, std::span<const float> values) const {
  const Node& node = graph_.nodes()[graph_.outputs()[index].value];
  if (std::holds_alternative<ArgMax>(node.operation) && node.groups == 1) {
    const Row& scores = values_[node.operands[0]];
    const float column = values[0];
    return column >= 0 && column < static_cast<float>(scores.size()) &&
           column == std::floor(column) &&
           could_be_largest(scores, static_cast<std::size_t>(column));
  }
  return std::ranges::equal(output(index), values, &Estimate::admits);
}

}  // namespace denserun

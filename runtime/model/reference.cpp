#include "model/reference.hpp"

#include <algorithm>
#include <cmath>

namespace denserun {
namespace {

/// A tolerance is this many times the furthest that a trial strays. If errors are normal, an honest
/// value then falls outside it less than once in ten billion times.
constexpr float kMargin = 4;
/// Once a tolerance is this much of a node's values and of its operands', errors have stopped being
/// small, and the trials no longer show how far they may go.
constexpr float kChaos = 0.04F;
/// What underflow leaves of a zero is no sign of that.
constexpr float kNegligible = 1e-30F;
/// Nor is a jump between whole numbers below this, such as truth values and indices. What counts is
/// what follows from it, which is nothing if both sides of a threshold give the same.
constexpr float kLargestChoice = 0x1p20F;

float distance(float a, float b) {
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  return std::isfinite(a - b) ? std::abs(a - b) : Estimate::kUndecided;
}

bool could_be_equal(const Estimate& a, const Estimate& b) {
  const float slack = a.tolerance + b.tolerance;
  return slack > 0 && std::abs(a.value - b.value) <= slack;
}

bool is_integer(float x, float limit) { return std::abs(x) < limit && x == std::trunc(x); }

}  // namespace

bool Estimate::admits(float candidate) const {
  return !is_decided() || distance(candidate, value) <= tolerance;
}

Estimate ReferenceRow::Value::at(std::size_t column) const {
  return {ideal[column], is_decided ? tolerances[column] : Estimate::kUndecided};
}

ReferenceRow::ReferenceRow(const DeviceGraph& graph, std::span<const InputView> inputs,
                           std::size_t row, Trials trials)
    : graph_(graph) {
  std::vector<Rounding> roundings(1);
  for (unsigned i = 0; i < static_cast<unsigned>(trials); ++i)
    roundings.push_back(Rounding::trial(i));
  values_.reserve(graph.nodes().size());
  evaluate_row(graph, inputs, row, roundings, [&](ValueId value, const Versions& versions) {
    add(graph.nodes()[value], versions);
  });
}

void ReferenceRow::add(const DeviceNode& node, const Versions& versions) {
  Value value{versions[0], std::vector<float>(node.width)};
  for (std::size_t i = 0; i < node.width; ++i) {
    const float ideal = value.ideal[i];
    float& tolerance = value.tolerances[i];
    bool is_choice = true;
    for (const std::vector<float>& trial : versions) {
      tolerance = std::max(tolerance, kMargin * distance(trial[i], ideal));
      is_choice = is_choice && is_integer(trial[i], kLargestChoice);
    }
    if (!is_choice) value.loosest = std::max(value.loosest, tolerance);
    if (std::isfinite(ideal)) value.magnitude = std::max(value.magnitude, std::abs(ideal));
  }
  // An error that is merely passed on is no larger for reaching a value that is near zero.
  float small = kChaos * value.magnitude;
  for (const ValueId operand : node.operands) {
    small = std::max({small, kChaos * values_[operand].magnitude, values_[operand].loosest});
    value.is_decided = value.is_decided && values_[operand].is_decided;
  }
  value.is_decided =
      value.is_decided && value.loosest <= small + kNegligible && !misses_equality(node, value);
  values_.push_back(std::move(value));
}

/// Trials cross every threshold that rounding could, but seldom land on one.
bool ReferenceRow::misses_equality(const DeviceNode& node, const Value& result) const {
  const auto* arithmetic = std::get_if<Arithmetic>(&node.operation);
  if (arithmetic == nullptr || arithmetic->kind != Arithmetic::Kind::kEqual) return false;
  const auto operand = [&](std::size_t index, std::size_t column) {
    const Value& x = values_[node.operands[index]];
    return x.at(column / (node.width / x.ideal.size()));
  };
  for (std::size_t i = 0; i < node.width; ++i) {
    if (result.tolerances[i] == 0 && could_be_equal(operand(0, i), operand(1, i))) return true;
  }
  return false;
}

std::vector<Estimate> ReferenceRow::output(std::size_t index) const {
  const Port& port = graph_.outputs()[index];
  const Value& value = values_[port.value];
  std::vector<Estimate> estimates;
  estimates.reserve(value.ideal.size());
  for (std::size_t i = 0; i < value.ideal.size(); ++i) {
    Estimate& each = estimates.emplace_back(value.at(i));
    // An input meant for integers may be given any float, and what int64 cannot hold has no answer.
    const bool is_open =
        port.spec.type == ElementType::kInt64
            ? each.tolerance > 0 || !is_integer(each.value, 0x1p61F)
            : each.tolerance >= kMargin && each.tolerance > kChaos * value.magnitude;
    if (is_open) each.tolerance = Estimate::kUndecided;
  }
  return estimates;
}

bool ReferenceRow::admits(std::size_t index, std::span<const float> values) const {
  const DeviceNode& node = graph_.nodes()[graph_.outputs()[index].value];
  if (std::holds_alternative<ArgMax>(node.operation) && node.groups == 1) {
    const Value& scores = values_[node.operands[0]];
    const float column = values[0];
    if (column < 0 || !is_integer(column, static_cast<float>(scores.ideal.size()))) return false;
    const auto named = static_cast<std::size_t>(column);
    const std::size_t best = first_largest(scores.ideal);
    return named == best || !scores.is_decided || could_be_equal(scores.at(named), scores.at(best));
  }
  return std::ranges::equal(output(index), values, &Estimate::admits);
}

bool ReferenceRow::is_decided() const {
  for (std::size_t i = 0; i < graph_.answer_count(); ++i) {
    if (!std::ranges::all_of(output(i), &Estimate::is_decided)) return false;
  }
  return true;
}

}  // namespace denserun

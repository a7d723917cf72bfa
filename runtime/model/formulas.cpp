#include "model/formulas.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <optional>
#include <set>

#include "model/functions.hpp"
#include "model/traits.hpp"
#include "support/overloaded.hpp"

namespace denserun {
namespace {

using Nodes = std::vector<Node>;

// Activations are known by their values, since every exporter orders the steps differently. Only
// smooth steps take part, so two formulas that agree at these points agree between them too.

constexpr std::array kProbes{-1e9, -1e4, -60.0, -9.0, -4.1, -2.7, -1.9, -1.2,
                             -0.7, -0.3, -0.01, 0.0,  0.02, 0.4,  0.9,  1.5,
                             2.3,  3.2,  5.0,   11.0, 70.0, 1e4,  1e9};
constexpr std::size_t kLongestFormula = 12;

/// Whether the node applies one smooth function to every column.
bool is_smooth(const Node& node) {
  const Overloaded smooth{
      [](const Affine& affine) { return only_value(affine.scale) && only_value(affine.shift); },
      [](const Arithmetic& arithmetic) { return traits_of(arithmetic.kind).is_smooth(); },
      [](const Activate& activate) { return traits_of(activate.activation.kind).is_smooth(); },
      [](const auto& /*other*/) { return false; },
  };
  return std::visit(smooth, node.operation);
}

/// The result of `steps` when the value `source` is x.
double value_at(double x, ValueId source, const std::set<ValueId>& steps, const Nodes& nodes) {
  std::map<ValueId, double> known{{source, x}};
  for (const ValueId step : steps) {
    const Node& node = nodes[step];
    const double a = known.at(node.operands.front());
    const double b = known.at(node.operands.back());
    const Overloaded value{
        [&](const Affine& affine) { return a * affine.scale[0] + affine.shift[0]; },
        [&](const Arithmetic& arithmetic) { return combine(arithmetic.kind, a, b); },
        [&](const Activate& activate) { return apply(activate.activation, a); },
        [&](const auto& /*other*/) { return a; },
    };
    known[step] = std::visit(value, node.operation);
  }
  return known.rbegin()->second;
}

std::optional<Activation> activation_of(ValueId source, const std::set<ValueId>& steps,
                                        const Nodes& nodes) {
  using Kind = Activation::Kind;
  for (const Kind kind : {Kind::kSilu, Kind::kGelu, Kind::kGeluTanh, Kind::kMish}) {
    const auto agrees = [&](double x) {
      const double wanted = apply(Activation{kind}, x);
      return std::abs(value_at(x, source, steps, nodes) - wanted) <= 5e-7 * (1 + std::abs(wanted));
    };
    if (std::ranges::all_of(kProbes, agrees)) return Activation{kind};
  }
  return std::nullopt;
}

/// Walks back from `last`, and tries each value that all the steps so far come from.
std::optional<Node> as_activation(ValueId last, const Nodes& nodes) {
  std::set<ValueId> steps;
  std::set<ValueId> sources{last};
  // Each formula multiplies x by a curve, and probing is slow.
  bool has_curve = false;
  bool has_product = false;
  while (steps.size() < kLongestFormula && is_smooth(nodes[*sources.rbegin()])) {
    const ValueId step = sources.extract(*sources.rbegin()).value();
    steps.insert(step);
    sources.insert(nodes[step].operands.begin(), nodes[step].operands.end());
    has_curve = has_curve || std::holds_alternative<Activate>(nodes[step].operation);
    has_product = has_product || std::holds_alternative<Arithmetic>(nodes[step].operation);
    if (sources.size() > 1 || !has_curve || !has_product) continue;
    if (const auto activation = activation_of(*sources.begin(), steps, nodes)) {
      return Node{Activate{*activation}, {*sources.begin()}, nodes[last].width};
    }
  }
  return std::nullopt;
}

/// Matches `d / sqrt(mean(d * d) + epsilon)`, written as a quotient or a product.
class NormMatcher {
 public:
  explicit NormMatcher(const Nodes& nodes) : nodes_(nodes) {}

  [[nodiscard]] std::optional<Node> match(ValueId last) const {
    if (is(last, Arithmetic::Kind::kDivide)) return match(operand(last), operand(last, 1), last);
    if (!is(last, Arithmetic::Kind::kMultiply)) return std::nullopt;
    for (const std::size_t side : {0, 1}) {
      const ValueId factor = operand(last, side);
      if (is_reciprocal(factor)) return match(operand(last, 1 - side), operand(factor, 1), last);
    }
    return std::nullopt;
  }

 private:
  [[nodiscard]] std::optional<Node> match(ValueId d, ValueId root, ValueId last) const {
    const auto* function = as<Activate>(root);
    if (function == nullptr || function->activation.kind != Activation::Kind::kSqrt) return {};
    const std::optional<float> epsilon = epsilon_of(operand(root));
    if (!epsilon) return {};
    const ValueId variance = operand(operand(root));
    const std::size_t groups = nodes_[variance].groups;
    if (!is_mean(variance) || !is_square(operand(variance), d) || !spreads(last, groups)) return {};
    const bool centred = is_centred(d, groups);
    return Node{LayerNorm{*epsilon, centred}, {centred ? operand(d) : d}, nodes_[d].width, groups};
  }

  template <class Kind>
  [[nodiscard]] const Kind* as(ValueId value) const {
    return std::get_if<Kind>(&nodes_[value].operation);
  }
  [[nodiscard]] ValueId operand(ValueId value, std::size_t index = 0) const {
    return nodes_[value].operands[index];
  }
  [[nodiscard]] bool is(ValueId value, Arithmetic::Kind kind) const {
    return as<Arithmetic>(value) != nullptr && as<Arithmetic>(value)->kind == kind;
  }
  [[nodiscard]] bool is_mean(ValueId value) const {
    return as<Reduce>(value) != nullptr && as<Reduce>(value)->kind == Reduce::Kind::kMean;
  }
  /// Whether arithmetic spreads each of `groups` values over its own group.
  [[nodiscard]] bool spreads(ValueId value, std::size_t groups) const {
    const std::size_t narrow =
        std::min(nodes_[operand(value)].width, nodes_[operand(value, 1)].width);
    return nodes_[value].groups == groups && narrow == groups;
  }
  [[nodiscard]] bool is_reciprocal(ValueId value) const {
    if (!is(value, Arithmetic::Kind::kDivide)) return false;
    const auto* dividend = as<Fill>(operand(value));
    return dividend != nullptr && only_value(dividend->values) == 1.0F &&
           nodes_[value].width == nodes_[operand(value, 1)].width;
  }
  [[nodiscard]] std::optional<float> epsilon_of(ValueId value) const {
    const auto* affine = as<Affine>(value);
    if (affine == nullptr || only_value(affine->scale) != 1.0F) return std::nullopt;
    const std::optional<float> shift = only_value(affine->shift);
    return shift >= 0.0F && std::isfinite(*shift) ? shift : std::nullopt;
  }
  /// Some exporters subtract the mean twice over.
  [[nodiscard]] bool same(ValueId a, ValueId b) const {
    return a == b ||
           (is(a, Arithmetic::Kind::kSubtract) && is(b, Arithmetic::Kind::kSubtract) &&
            nodes_[a].operands == nodes_[b].operands && nodes_[a].groups == nodes_[b].groups);
  }
  [[nodiscard]] bool is_square(ValueId value, ValueId d) const {
    return is(value, Arithmetic::Kind::kMultiply) && same(operand(value), d) &&
           same(operand(value, 1), d);
  }
  [[nodiscard]] bool is_centred(ValueId d, std::size_t groups) const {
    return is(d, Arithmetic::Kind::kSubtract) && spreads(d, groups) && is_mean(operand(d, 1)) &&
           operand(operand(d, 1)) == operand(d);
  }

  const Nodes& nodes_;
};

/// A share that is too small for a float has a logarithm that is not.
std::optional<Node> as_log_softmax(const Node& node, const Nodes& nodes) {
  const auto* activate = std::get_if<Activate>(&node.operation);
  if (activate == nullptr || activate->activation.kind != Activation::Kind::kLog) return {};
  Node source = nodes[node.operands[0]];
  auto* softmax = std::get_if<Softmax>(&source.operation);
  if (softmax == nullptr || std::exchange(softmax->logarithm, true)) return {};
  return source;
}

}  // namespace

void recognise_formulas(Nodes& nodes, const std::vector<bool>& is_exact) {
  for (ValueId value = 0; value < nodes.size(); ++value) {
    if (nodes[value].is_wide()) continue;
    std::optional<Node> single = as_log_softmax(nodes[value], nodes);
    if (!single && !is_exact[value]) single = NormMatcher(nodes).match(value);
    if (!single && !is_exact[value]) single = as_activation(value, nodes);
    if (single) nodes[value] = std::move(*single);
  }
}

}  // namespace denserun

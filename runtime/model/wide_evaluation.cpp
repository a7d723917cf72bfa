#include "model/wide_evaluation.hpp"

#include <algorithm>
#include <limits>

#include "model/functions.hpp"

namespace denserun {
namespace {

using Numbers = std::span<const WideNumber>;

std::int64_t wrapped(std::uint64_t bits) { return static_cast<std::int64_t>(bits); }

/// `b` is not zero. Dividing the least integer by -1 would trap.
std::int64_t remainder_of(std::int64_t a, std::int64_t b) { return b == -1 ? 0 : a % b; }

/// Nothing for what integers have no answer to.
std::optional<std::int64_t> combine_integers(Arithmetic::Kind kind, std::int64_t a,
                                             std::int64_t b) {
  using enum Arithmetic::Kind;
  const auto left = static_cast<std::uint64_t>(a);
  const auto right = static_cast<std::uint64_t>(b);
  if (b == 0 && (kind == kDivide || kind == kModulo || kind == kRemainder)) return std::nullopt;
  switch (kind) {
    case kAdd:
      return wrapped(left + right);
    case kSubtract:
      return wrapped(left - right);
    case kMultiply:
      return wrapped(left * right);
    case kDivide:
      return b == -1 ? wrapped(0 - left) : a / b;
    case kMin:
      return std::min(a, b);
    case kMax:
      return std::max(a, b);
    case kGreater:
      return a > b ? 1 : 0;
    case kEqual:
      return a == b ? 1 : 0;
    case kMask:
      return a == 0 ? 0 : b;
    case kModulo: {
      const std::int64_t rest = remainder_of(a, b);
      return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
    }
    case kRemainder:
      return remainder_of(a, b);
    case kPower:
      break;
  }
  return std::nullopt;
}

/// Appends a node's results, one group at a time.
class WideEvaluation {
 public:
  WideEvaluation(const Node& node, std::span<const Numbers> operands, std::span<WideNumber> y)
      : type_(node.type), groups_(y.size() / node.group_width()), x_(operands), y_(y.begin()) {}

  void operator()(const WideFill& fill) {
    for (std::size_t group = 0; group < groups_; ++group)
      y_ = std::ranges::copy(fill.values, y_).out;
  }

  void operator()(const Narrow& /*narrow*/) { std::ranges::copy(x_[0], y_); }

  void operator()(const Activate& activate) {
    using enum Activation::Kind;
    const Activation::Kind kind = activate.activation.kind;
    for (const WideNumber x : x_[0]) {
      if (kind == kIdentity) {
        put(x);
      } else if (kind == kAbs && type_ == ElementType::kInt64) {
        put(combined(Arithmetic::Kind::kMax, x, combined(Arithmetic::Kind::kSubtract, {}, x)));
      } else {
        put(apply(activate.activation, rounded_to<double>(x)));
      }
    }
  }

  void operator()(const Arithmetic& arithmetic) {
    for_each_group([&](Numbers a, Numbers b) {
      for (std::size_t i = 0; i < std::max(a.size(), b.size()); ++i)
        put(combined(arithmetic.kind, a[a.size() == 1 ? 0 : i], b[b.size() == 1 ? 0 : i]));
    });
  }

  void operator()(const Select& select) {
    for_each_group([&](Numbers x, Numbers /*same*/) {
      for (const std::uint32_t column : select.columns) put(x[column]);
    });
  }

  void operator()(const Concat& /*concat*/) {
    for (std::size_t group = 0; group < groups_; ++group) {
      for (const Numbers operand : x_) {
        const std::size_t width = operand.size() / groups_;
        for (const WideNumber x : operand.subspan(group * width, width)) put(x);
      }
    }
  }

  void operator()(const Reduce& reduce) {
    using enum Arithmetic::Kind;
    constexpr std::array kSteps{kAdd, kAdd, kMultiply, kMin, kMax};
    const Arithmetic::Kind step = kSteps.at(static_cast<std::size_t>(reduce.kind));
    for_each_group([&](Numbers x, Numbers /*same*/) {
      WideNumber result = x[0];
      for (const WideNumber next : x.subspan(1)) result = combined(step, result, next);
      const bool is_mean = reduce.kind == Reduce::Kind::kMean;
      put(is_mean ? combined(kDivide, result, std::int64_t{std::ssize(x)}) : result);
    });
  }

  void operator()(const ArgMax& /*argmax*/) {
    const auto holds = [&](Arithmetic::Kind kind, WideNumber a, WideNumber b) {
      return rounded_to<double>(combined(kind, a, b)) != 0;
    };
    const auto is_nan = [&](WideNumber x) { return !holds(Arithmetic::Kind::kEqual, x, x); };
    for_each_group([&](Numbers x, Numbers /*same*/) {
      std::size_t best = 0;
      for (std::size_t i = 1; i < x.size() && !is_nan(x[best]); ++i) {
        if (is_nan(x[i]) || holds(Arithmetic::Kind::kGreater, x[i], x[best])) best = i;
      }
      put(static_cast<std::int64_t>(best));
    });
  }

  void operator()(const Lookup& lookup) {
    for (const WideNumber index : x_[0]) {
      const float* entry = lookup.find(index);
      for (std::size_t i = 0; i < lookup.entry_width; ++i)
        put(entry == nullptr ? std::numeric_limits<double>::quiet_NaN() : entry[i]);
    }
  }

  /// The graph lets no other be on the host.
  void operator()(const auto& /*other*/) {}

 private:
  void put(WideNumber number) { *y_++ = held_as(type_, number); }

  /// Shows `visit` each group of the first operand and of the last.
  void for_each_group(auto visit) const {
    const std::size_t first = x_.front().size() / groups_;
    const std::size_t last = x_.back().size() / groups_;
    for (std::size_t group = 0; group < groups_; ++group)
      visit(x_.front().subspan(group * first, first), x_.back().subspan(group * last, last));
  }

  [[nodiscard]] WideNumber combined(Arithmetic::Kind kind, WideNumber a, WideNumber b) const {
    const auto* left = std::get_if<std::int64_t>(&a);
    const auto* right = std::get_if<std::int64_t>(&b);
    if (type_ == ElementType::kInt64 && left != nullptr && right != nullptr) {
      if (const auto result = combine_integers(kind, *left, *right)) return *result;
    }
    return combine(kind, rounded_to<double>(a), rounded_to<double>(b));
  }

  const ElementType type_;
  const std::size_t groups_;  // In all the rows.
  const std::span<const Numbers> x_;
  std::span<WideNumber>::iterator y_;
};

}  // namespace

WideNumber held_as(ElementType type, WideNumber number) {
  if (type != ElementType::kInt64) return rounded_to<double>(number);
  const std::optional<std::int64_t> integer = as_integer(number);
  return integer ? *integer : number;
}

void evaluate_wide(const Node& node, std::span<const Numbers> operands, std::span<WideNumber> y) {
  std::visit(WideEvaluation(node, operands, y), node.operation);
}

}  // namespace denserun

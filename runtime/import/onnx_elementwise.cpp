// Operators that work on each value alone.

#include <array>
#include <limits>

#include "import/onnx_integers.hpp"
#include "import/onnx_operators.hpp"
#include "model/refusal.hpp"
#include "support/scope_exit.hpp"

namespace denserun::onnx {
namespace {

constexpr float kNoBound = std::numeric_limits<float>::infinity();

// Arithmetic.

/// Before opset 7, `axis` says where the second operand's axes start.
Tensor second_operand(const NodeContext& node) {
  if (node.attribute("axis") == nullptr) return node.input(1);
  return starting_at(node.graph, node.input(1), node.axis(0), node.input().rank());
}

template <Operator kKind>
Tensors binary(const NodeContext& node) {
  return {node.apply(kKind, node.input(), second_operand(node))};
}

template <Operator kKind>
Tensors variadic(const NodeContext& node) {
  Tensor y = node.input();
  for (std::size_t i = 1; i < node.inputs.size(); ++i) y = node.apply(kKind, y, node.input(i));
  return {y};
}

Tensors mean(const NodeContext& node) {
  const Tensor count = real(static_cast<float>(node.inputs.size()));
  return {node.apply(Operator::kDivide, variadic<Operator::kAdd>(node)[0], count)};
}

Tensors negate(const NodeContext& node) {
  return {node.apply(Operator::kMultiply, node.input(), integer({-1}))};
}

Tensor one_over(const NodeContext& node, const Tensor& x) {
  return node.apply(Operator::kDivide, real(1), x);
}

Tensors reciprocal(const NodeContext& node) { return {one_over(node, node.real_input())}; }

/// The usual exponents are quicker and more exact as products and roots.
Tensors power(const NodeContext& node) {
  const Tensor& x = node.input();
  const bool is_scalar = node.input(1).count() == 1 && node.input(1).rank() <= x.rank();
  const std::optional<float> exponent = is_scalar ? node.input(1).uniform_value() : std::nullopt;
  const auto times_x = [&](const Tensor& y) { return node.apply(Operator::kMultiply, y, x); };
  if (exponent == 1.0F) return {x};
  if (exponent == 2.0F) return {times_x(x)};
  if (exponent == 3.0F) return {times_x(times_x(x))};
  if (exponent == -1.0F) return reciprocal(node);
  if (exponent == 0.5F) return {node.apply({Function::kSqrt}, node.real_input())};
  if (exponent == -0.5F) return {one_over(node, node.apply({Function::kSqrt}, node.real_input()))};
  return binary<Operator::kPower>(node);
}

Tensors modulo(const NodeContext& node) {
  return {remainder(node.graph, {!node.flag("fmod")}, node.input(0), node.input(1))};
}

// Truth values.

Tensors less(const NodeContext& node) {
  return {node.apply(Operator::kGreater, second_operand(node), node.input())};
}

template <Tensors (*kStrictly)(const NodeContext&)>
Tensors or_equal(const NodeContext& node) {
  const Tensor strictly = kStrictly(node)[0];
  return {node.apply(Operator::kMax, strictly, binary<Operator::kEqual>(node)[0])};
}

Tensor is_zero(const NodeContext& node, const Tensor& x) {
  return node.apply(Operator::kEqual, x, integer({0}));
}

Tensors logical_not(const NodeContext& node) { return {is_zero(node, node.input())}; }

Tensors is_nan(const NodeContext& node) {
  return {is_zero(node, node.apply(Operator::kEqual, node.input(), node.input()))};
}

Tensors is_infinite(const NodeContext& node) {
  const auto detect = [&](std::string_view name, float infinity) {
    const float wanted = node.flag(name, true) ? infinity : std::numeric_limits<float>::quiet_NaN();
    return node.apply(Operator::kEqual, node.real_input(), real(wanted));
  };
  const Tensor positive = detect("detect_positive", kNoBound);
  return {node.apply(Operator::kMax, positive, detect("detect_negative", -kNoBound))};
}

Tensors exclusive_or(const NodeContext& node) {
  return {is_zero(node, binary<Operator::kEqual>(node)[0])};
}

/// Clipping keeps a NaN, and x's type.
Tensors sign(const NodeContext& node) {
  const Tensor& x = node.input();
  const Tensor positive = node.apply(Operator::kGreater, x, zero_like(x));
  const Tensor negative = node.apply(Operator::kGreater, zero_like(x), x);
  const Tensor zero = node.apply({Function::kClip, 0, 0}, x);
  return {node.apply(Operator::kAdd, zero, node.apply(Operator::kSubtract, positive, negative))};
}

Tensors where(const NodeContext& node) {
  return {choose(node.graph, node.input(0), node.input(1), node.input(2))};
}

// Activations.

template <Function kFunction>
Tensors function(const NodeContext& node) {
  return {node.apply({kFunction}, node.real_input())};
}

Tensors absolute(const NodeContext& node) { return {node.apply({Function::kAbs}, node.input())}; }

Tensor scaled(const NodeContext& node, const Tensor& x, float factor) {
  return node.apply(Operator::kMultiply, x, real(factor));
}

Tensors leaky_relu(const NodeContext& node) {
  return {
      node.apply({Function::kLeakyRelu, node.float_attribute("alpha", 0.01F)}, node.real_input())};
}

/// Before opset 7, a list of slopes has one for each channel.
Tensors parametric_relu(const NodeContext& node) {
  const Tensor& x = node.real_input();
  Tensor slope = node.real_input(1);
  if (const std::optional<float> alpha = slope.uniform_value()) {
    return {node.apply({Function::kLeakyRelu, *alpha}, x)};
  }
  if (node.opset < 7 && slope.rank() == 1 && x.rank() > 1)
    slope = starting_at(node.graph, slope, 1, x.rank());
  const Tensor below =
      node.apply(Operator::kMultiply, node.apply({Function::kClip, -kNoBound, 0}, x), slope);
  return {node.apply(Operator::kAdd, node.apply({Function::kRelu}, x), below)};
}

Tensors thresholded_relu(const NodeContext& node) {
  const Tensor& x = node.real_input();
  const Tensor above = node.apply(Operator::kGreater, x, real(node.float_attribute("alpha", 1)));
  return {node.apply(Operator::kMask, above, x)};
}

Tensors elu(const NodeContext& node) {
  return {node.apply({Function::kElu, node.float_attribute("alpha", 1)}, node.real_input())};
}

Tensors selu(const NodeContext& node) {
  const Activation unscaled{Function::kElu, node.float_attribute("alpha", kSeluAlpha)};
  return {scaled(node, node.apply(unscaled, node.real_input()),
                 node.float_attribute("gamma", kSeluScale))};
}

Tensors celu(const NodeContext& node) {
  const float alpha = node.float_attribute("alpha", 1);
  if (!(alpha > 0)) unsupported("alpha must be above zero");
  const Tensor& x = node.real_input();
  if (alpha == 1) return {node.apply({Function::kElu, 1}, x)};
  // Above zero it is x itself, which dividing by alpha and multiplying again would not give.
  const Tensor shrunk =
      node.apply(Operator::kDivide, node.apply({Function::kClip, -kNoBound, 0}, x), real(alpha));
  return {node.apply(Operator::kAdd, node.apply({Function::kRelu}, x),
                     node.apply({Function::kElu, alpha}, shrunk))};
}

Tensors gelu(const NodeContext& node) {
  const std::string_view form = node.text_attribute("approximate", "none");
  const bool tanh = form == "tanh";
  if (!tanh && form != "none") malformed("there is no approximation ", quote(form));
  return {node.apply({tanh ? Function::kGeluTanh : Function::kGelu}, node.real_input())};
}

Tensors swish(const NodeContext& node) {
  const Tensor steeper = scaled(node, node.real_input(), node.float_attribute("alpha", 1));
  return {node.apply(Operator::kMultiply, node.input(), node.apply({Function::kSigmoid}, steeper))};
}

Tensor ramp(const NodeContext& node, float slope, float middle) {
  const Tensor line =
      node.apply(Operator::kAdd, scaled(node, node.real_input(), slope), real(middle));
  return node.apply({Function::kClip, 0, 1}, line);
}

Tensors hard_sigmoid(const NodeContext& node) {
  return {ramp(node, node.float_attribute("alpha", 0.2F), node.float_attribute("beta", 0.5F))};
}

Tensors hard_swish(const NodeContext& node) {
  return {node.apply(Operator::kMultiply, node.input(), ramp(node, 1.0F / 6, 0.5F))};
}

/// This is not in ONNX, but tf2onnx lets it through, and Keras's GELU has it.
Tensors complementary_erf(const NodeContext& node) {
  const Tensor erf = node.apply({Function::kErf}, node.real_input());
  return {node.apply(Operator::kSubtract, real(1), erf)};
}

Tensors softsign(const NodeContext& node) {
  const Tensor divisor = node.apply(Operator::kAdd, absolute(node)[0], real(1));
  return {node.apply(Operator::kDivide, node.real_input(), divisor)};
}

/// Infinity would turn integers into floats, so x is its own bound where it has none.
Tensor bound_or_self(const NodeContext& node, std::size_t input, std::string_view name,
                     const Tensor& x) {
  if (node.has_input(input)) return node.input(input);
  return node.attribute(name) == nullptr ? x : real(node.float_attribute(name, 0));
}

/// The bounds are attributes before opset 11, and inputs from then on.
Tensors clip(const NodeContext& node) {
  const auto bound = [&](std::size_t input, std::string_view name, float if_absent) {
    return node.has_input(input) ? node.input(input) : real(node.float_attribute(name, if_absent));
  };
  const Tensor low = bound(1, "min", std::numeric_limits<float>::lowest());
  const Tensor high = bound(2, "max", std::numeric_limits<float>::max());
  if (node.graph.is_wide(node.input())) {
    const Tensor raised =
        node.apply(Operator::kMax, node.input(), bound_or_self(node, 1, "min", node.input()));
    return {node.apply(Operator::kMin, raised, bound_or_self(node, 2, "max", raised))};
  }
  const std::optional<float> lowest = low.uniform_value();
  const std::optional<float> highest = high.uniform_value();
  if (!lowest || !highest || low.count() + high.count() != 2) {
    unsupported("each bound must be one constant number");
  }
  return {node.apply({Function::kClip, std::min(*lowest, *highest), *highest}, node.input())};
}

// Operators that change no value, or few.

Tensors identity(const NodeContext& node) { return {node.input()}; }

Tensors dropout(const NodeContext& node) {
  if (node.is_training_by_default() ||
      (node.has_input(2) && node.constant(2).uniform_value() != 0.0F)) {
    unsupported("it is in training mode; export the model in evaluation mode");
  }
  if (node.node.outputs.size() < 2) return {node.input()};
  return {node.input(), expand(node.graph, integer({1}), node.input().shape)};
}

Tensors cast(const NodeContext& node) {
  const auto to = static_cast<DataType>(node.integer_attribute("to", 0));
  if (to == DataType::kDouble) return {to_doubles(node.graph, node.input())};
  if (is_real(to)) return {to_floats(node.graph, node.input())};
  if (to == DataType::kBool) return {is_zero(node, is_zero(node, node.input()))};
  if (to != DataType::kInt32 && to != DataType::kInt64)
    unsupported("a cast to ONNX's element type ", static_cast<int>(to), " is not supported");
  const bool is_int32 = to == DataType::kInt32;
  Tensor whole = truncate(node.graph, node.graph.widen(node.input()), is_int32 ? 32 : 64);
  const bool may_wrap = node.input().type == Tensor::Type::kInteger || whole.is_constant();
  if (is_int32 && may_wrap && whole.stored_type != to) return {as_int32(node.graph, whole)};
  whole.stored_type = to;
  return {whole};
}

Tensors cast_like(const NodeContext& node) {
  const Tensor& like = node.input(1);
  if (like.type != Tensor::Type::kReal) unsupported("it can only cast to floats");
  const bool has_doubles =
      like.stored_type == DataType::kDouble || node.graph.stays_wide({&like, 1}, like.type);
  return {has_doubles ? to_doubles(node.graph, node.input()) : to_floats(node.graph, node.input())};
}

/// A condition that depends on the input has both branches run, and then chooses for each row.
Tensors branch(const NodeContext& node) {
  const auto outputs_of = [&](std::string_view name) {
    const AttributeProto* attribute = node.attribute(name);
    if (attribute == nullptr || !attribute->branch) malformed("it has no ", name);
    return node.translate_branch(*attribute->branch);
  };
  const Tensor& condition = node.input();
  if (condition.count() != 1 || product(condition.shape).counts_rows())
    unsupported("its condition must be one value");
  if (condition.is_constant())
    return outputs_of(condition.uniform_value() != 0.0F ? "then_branch" : "else_branch");
  const std::optional<Tensor> outer = node.graph.branch_condition;
  const ScopeExit leave([&] { node.graph.branch_condition = outer; });
  const auto outputs_where = [&](const Tensor& is_taken, std::string_view name) {
    node.graph.branch_condition = outer ? node.apply(Operator::kMin, *outer, is_taken) : is_taken;
    return outputs_of(name);
  };
  const Tensor is_then = reshape(node.graph, condition, {});
  Tensors outputs = outputs_where(is_then, "then_branch");
  const Tensors others = outputs_where(is_zero(node, is_then), "else_branch");
  if (!std::ranges::equal(outputs, others, {}, &Tensor::shape, &Tensor::shape))
    unsupported("its branches give different shapes, and its condition is not known at load");
  for (std::size_t i = 0; i < outputs.size(); ++i)
    outputs[i] = choose(node.graph, is_then, outputs[i], others[i]);
  return outputs;
}

}  // namespace

std::span<const Translator> elementwise_operators() {
  static constexpr auto kTable = std::to_array<Translator>({
      {"Abs", absolute},
      {"Add", binary<Operator::kAdd>},
      {"And", binary<Operator::kMin>},
      {"Cast", cast},
      {"CastLike", cast_like},
      {"Ceil", function<Function::kCeil>},
      {"Celu", celu},
      {"Clip", clip},
      {"Cos", function<Function::kCos>},
      {"Div", binary<Operator::kDivide>},
      {"Dropout", dropout},
      {"Elu", elu},
      {"Equal", binary<Operator::kEqual>},
      {"Erf", function<Function::kErf>},
      {"Erfc", complementary_erf},
      {"Exp", function<Function::kExp>},
      {"Floor", function<Function::kFloor>},
      {"Gelu", gelu},
      {"Greater", binary<Operator::kGreater>},
      {"GreaterOrEqual", or_equal<binary<Operator::kGreater>>},
      {"HardSigmoid", hard_sigmoid},
      {"HardSwish", hard_swish},
      {"Identity", identity},
      {"If", branch},
      {"IsInf", is_infinite},
      {"IsNaN", is_nan},
      {"LeakyRelu", leaky_relu},
      {"Less", less},
      {"LessOrEqual", or_equal<less>},
      {"Log", function<Function::kLog>},
      {"Max", variadic<Operator::kMax>},
      {"Mean", mean},
      {"Min", variadic<Operator::kMin>},
      {"Mish", function<Function::kMish>},
      {"Mod", modulo},
      {"Mul", binary<Operator::kMultiply>},
      {"Neg", negate},
      {"Not", logical_not},
      {"Or", binary<Operator::kMax>},
      {"PRelu", parametric_relu},
      {"Pow", power},
      {"Reciprocal", reciprocal},
      {"Relu", function<Function::kRelu>},
      {"Round", function<Function::kRound>},
      {"Selu", selu},
      {"Sigmoid", function<Function::kSigmoid>},
      {"Sign", sign},
      {"Sin", function<Function::kSin>},
      {"Softplus", function<Function::kSoftplus>},
      {"Softsign", softsign},
      {"Sqrt", function<Function::kSqrt>},
      {"Sub", binary<Operator::kSubtract>},
      {"Sum", variadic<Operator::kAdd>},
      {"Swish", swish},
      {"Tanh", function<Function::kTanh>},
      {"ThresholdedRelu", thresholded_relu},
      {"Where", where},
      {"Xor", exclusive_or},
  });
  return kTable;
}

}  // namespace denserun::onnx

#include "import/tensor_math.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>

#include "model/refusal.hpp"

namespace denserun::onnx {
namespace {

using Type = Tensor::Type;

Size truth(bool value) { return {value ? 1 : 0}; }

/// Exporters compare the sizes of a shape with -1 and 0, which a number of rows never is.
bool are_equal(Size a, Size b) {
  if (a == b) return true;
  if ((a.factor > 0) != (b.factor > 0)) return false;
  return a.fixed() == b.fixed();
}

Size divide_sizes(Size a, Size b) {
  if (const std::optional<Size> exact = divide_exactly(a, b)) return *exact;
  if (b.fixed() == 0) malformed("an integer is divided by zero");
  return b.factor == -1 ? a * b : Size{a.fixed() / b.factor};
}

/// A negative power is a fraction, which is rounded towards zero.
Size raise_size(std::int64_t base, std::int64_t exponent) {
  if (base == 0 && exponent < 0) malformed("an integer is divided by zero");
  if (base == 0 || base == 1) return {exponent == 0 ? 1 : base};
  if (base == -1) return {exponent % 2 == 0 ? 1 : -1};
  // Any other base soon overflows, which the product refuses.
  Size power{exponent < 0 ? 0 : 1};
  for (; exponent > 0; --exponent) power = power * Size{base};
  return power;
}

Size combine_sizes(Operator kind, Size a, Size b) {
  switch (kind) {
    case Operator::kAdd:
      return a + b;
    case Operator::kSubtract:
      return a + b * Size{-1};
    case Operator::kMultiply:
      return a * b;
    case Operator::kDivide:
      return divide_sizes(a, b);
    case Operator::kPower:
      return raise_size(a.fixed(), b.fixed());
    case Operator::kMin:
      return {std::min(a.fixed(), b.fixed())};
    case Operator::kMax:
      return {std::max(a.fixed(), b.fixed())};
    case Operator::kGreater:
      return truth(a.fixed() > b.fixed());
    case Operator::kEqual:
      return truth(are_equal(a, b));
    case Operator::kModulo:
    case Operator::kRemainder:
      unsupported("a remainder of constants must be spelled out");
    case Operator::kMask:
      break;
  }
  return a.fixed() == 0 ? Size{0} : b;
}

Tensor combine_integers(TensorGraph& graph, Operator kind, const Tensor& a, const Tensor& b,
                        const Shape& shape) {
  graph.spend(count_values(shape) * (sizeof(Size) / sizeof(float)));
  std::vector<Size> values = expand(graph, a, shape).integers();
  const Tensor right = expand(graph, b, shape);
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = combine_sizes(kind, values[i], right.integers()[i]);
  return make_constant(shape, std::move(values));
}

bool has_exact_reciprocal(float x) {
  int exponent = 0;
  return std::abs(std::frexp(x, &exponent)) == 0.5F && std::isnormal(x) && std::isnormal(1 / x);
}

/// `x op constant`, or `constant op x`, as a scale and a shift, if that gives exactly the same.
std::optional<Affine> as_affine(Operator kind, std::vector<float> constant, bool constant_is_first,
                                Type type) {
  const std::size_t width = constant.size();
  const auto all = [&](float value) { return std::vector<float>(width, value); };
  // Adding a negative zero keeps the sign of any zero, and an integer's zero has none.
  const float nothing = type == Type::kReal ? -0.0F : 0.0F;
  if (kind == Operator::kAdd) return Affine{all(1), constant};
  if (kind == Operator::kMultiply) return Affine{constant, all(nothing)};
  if (kind == Operator::kSubtract && constant_is_first) return Affine{all(-1), constant};
  if (kind == Operator::kDivide &&
      (constant_is_first || !std::ranges::all_of(constant, has_exact_reciprocal)))
    return std::nullopt;
  for (float& value : constant) value = kind == Operator::kSubtract ? -value : 1 / value;
  return kind == Operator::kSubtract ? Affine{all(1), constant} : Affine{constant, all(nothing)};
}

/// An operation on x alone that does the same, if there is one.
std::optional<Operation> with_constant_inside(TensorGraph& graph, Operator kind,
                                              const Tensor& constant, bool constant_is_first,
                                              const Shape& shape, Type type) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  if (kind <= Operator::kDivide) {
    return as_affine(kind, *expand(graph, constant, shape).reals(), constant_is_first, type);
  }
  const std::optional<float> bound = constant.uniform_value();
  if (bound && kind == Operator::kMax) return Activate{{Function::kClip, *bound, kInfinity}};
  if (bound && kind == Operator::kMin) return Activate{{Function::kClip, -kInfinity, *bound}};
  return std::nullopt;
}

/// x as it is if each of its values goes with one run of the result's, and else expanded.
Tensor spread_or_expand(TensorGraph& graph, const Tensor& x, const Shape& shape) {
  Tensor aligned = align(graph, x, shape);
  bool repeats = false;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (repeats && aligned.extent(axis) != 1) return expand(graph, aligned, shape);
    repeats = repeats || aligned.shape[axis].factor != shape[axis].factor;
  }
  return aligned;
}

Type type_of_result(Operator kind, const Tensor& a, const Tensor& b) {
  if (kind == Operator::kGreater || kind == Operator::kEqual) return Type::kInteger;
  if (kind == Operator::kMask) return b.type;
  const Type type =
      a.type == Type::kInteger && b.type == Type::kInteger ? Type::kInteger : Type::kReal;
  if (a.type == Type::kInteger && kind == Operator::kPower)
    unsupported("integers that depend on the input cannot be raised to a power");
  return type;
}

bool is_weight_matrix(const Tensor& x) {
  return x.is_constant() && x.rank() == 2 && !product(x.shape).counts_rows();
}

Tensor dense_layer(TensorGraph& graph, const Tensor& x, const Tensor& weights) {
  if (!std::holds_alternative<Tensor::Reals>(weights.data)) graph.spend(weights.count());
  Shape shape = x.shape;
  shape.back() = weights.shape[1];
  return graph.emit(Dense{weights.reals(), std::vector<float>(weights.extent(1)), {}}, {&x, 1},
                    x.count() / weights.extent(0), std::move(shape), x.type);
}

/// Neither side is a layer's weights. The axes before the last two broadcast.
Tensor multiply_pairs(TensorGraph& graph, const Tensor& a, const Tensor& b) {
  const auto stack_of = [](const Tensor& x) { return Shape(x.shape.begin(), x.shape.end() - 2); };
  const Shape stack = broadcast_shapes(graph, stack_of(a), stack_of(b));
  const auto stacked = [&](Size lines, Size columns) {
    Shape shape = stack;
    shape.insert(shape.end(), {lines, columns});
    return shape;
  };
  const Size lines = a.shape[a.rank() - 2];
  const Size depth = a.shape.back();
  const std::array operands{expand(graph, a, stacked(lines, depth)),
                            expand(graph, b, stacked(depth, b.shape.back()))};
  return graph.emit(Product{a.extent(a.rank() - 1)}, operands, count_values(stack),
                    stacked(lines, b.shape.back()), a.type);
}

/// Both have at least two axes.
Tensor multiply_stacks(TensorGraph& graph, const Tensor& a, const Tensor& b) {
  require_within_row(a, a.rank() - 1);
  require_within_row(b, b.rank() - 2);
  if (a.shape.back() != b.shape[b.rank() - 2] || a.count() == 0 || b.count() == 0) {
    malformed("the shapes ", describe(a.shape), " and ", describe(b.shape),
              " do not fit a product");
  }
  if (is_weight_matrix(b)) return dense_layer(graph, a, b);
  if (is_weight_matrix(a)) {
    return swap_last_axes(graph,
                          dense_layer(graph, swap_last_axes(graph, b), swap_last_axes(graph, a)));
  }
  return multiply_pairs(graph, a, b);
}

/// x with `axes` moved to the end, where their values lie together.
struct Gathered {
  Tensor tensor;
  Axes order;
  std::size_t groups;
};

Gathered gather_axes(TensorGraph& graph, const Tensor& x, const Axes& axes) {
  for (const std::size_t axis : axes) require_within_row(x, axis);
  // With a batch of one the batch axis has no symbol, but it means the same.
  const bool is_one_row = !x.is_constant() && !product(x.shape).counts_rows();
  if (is_one_row && x.rank() > 1 && axes == Axes{0} && x.extent(0) == 1) {
    throw MixesRows("axis 0 would mix the rows of a batch");
  }
  if (x.count() == 0) unsupported("its input is empty");
  Axes order;
  std::size_t groups = 1;
  for (std::size_t axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::binary_search(axes, axis)) continue;
    order.push_back(axis);
    groups *= x.extent(axis);
  }
  order.insert(order.end(), axes.begin(), axes.end());
  return {permute(graph, x, order), order, groups};
}

}  // namespace

Tensor to_floats(TensorGraph& graph, Tensor x) {
  x = graph.narrow(std::move(x));
  x.type = Type::kReal;
  x.labels = nullptr;
  if (!x.is_constant() || std::holds_alternative<Tensor::Reals>(x.data)) return x;
  graph.spend(x.count());
  std::vector<float> values;
  for (const WideNumber value : x.wide_numbers()) values.push_back(rounded_to<float>(value));
  return make_constant(x.shape, std::move(values));
}

Tensor to_reals(TensorGraph& graph, const Tensor& x) {
  return x.type == Type::kReal ? x : to_floats(graph, x);
}

Tensor to_doubles(TensorGraph& graph, const Tensor& x) {
  if (x.is_constant()) {
    graph.spend(x.count() * (sizeof(WideNumber) / sizeof(float)));
    return make_constant(x.shape, Type::kReal, x.wide_numbers());
  }
  const Tensor wide = graph.widen(x);
  if (!graph.is_wide(wide) || x.type == Type::kReal) return to_reals(graph, wide);
  return graph.emit_wide(Activate{}, {&wide, 1}, 1, x.shape, Type::kReal);
}

Tensor truncate(TensorGraph& graph, const Tensor& x) {
  if (x.type == Type::kInteger) return x;
  if (x.is_constant()) {
    graph.spend(x.count() * (sizeof(Size) / sizeof(float)));
    return make_constant(x.shape, Type::kInteger, x.wide_numbers());
  }
  const auto rounded = [&](Operator side, Function direction) {
    return activate(graph, combine(graph, side, x, real(0)), {direction});
  };
  const std::array parts{rounded(Operator::kMax, Function::kFloor),
                         rounded(Operator::kMin, Function::kCeil)};
  // An integer's zero has no sign, which adding a positive zero sees to.
  const Tensor whole = graph.emit(Arithmetic{Operator::kAdd}, parts, 1, x.shape, Type::kInteger);
  return graph.is_wide(whole) ? whole : combine(graph, Operator::kAdd, whole, integer({0}));
}

Tensor zero_like(const Tensor& x) { return x.type == Type::kReal ? real(0) : integer({0}); }

Tensor activate(TensorGraph& graph, const Tensor& x, Activation activation) {
  return graph.emit(Activate{activation}, {&x, 1}, 1, x.shape, x.type);
}

Tensor combine(TensorGraph& graph, Operator kind, const Tensor& a, const Tensor& b) {
  const Shape shape = broadcast_shapes(graph, a.shape, b.shape);
  if (std::holds_alternative<Tensor::Integers>(a.data) &&
      std::holds_alternative<Tensor::Integers>(b.data)) {
    return combine_integers(graph, kind, a, b, shape);
  }
  const Type type = type_of_result(kind, a, b);
  const bool is_wide = graph.stays_wide(std::array{a, b}, type);
  // Below 2^24, a quotient never rounds to the next whole number.
  if (kind == Operator::kDivide && type == Type::kInteger && !is_wide) {
    const auto exactly = [&](const Tensor& x) {
      return graph.emit(Affine{std::vector(x.count(), 1.0F), std::vector(x.count(), 0.0F)}, {&x, 1},
                        1, x.shape, Type::kReal);
    };
    return truncate(graph, combine(graph, kind, exactly(a), exactly(b)));
  }
  if (a.is_constant() != b.is_constant() && !is_wide) {
    const Tensor& constant = a.is_constant() ? a : b;
    if (auto operation =
            with_constant_inside(graph, kind, constant, a.is_constant(), shape, type)) {
      const Tensor x = expand(graph, a.is_constant() ? b : a, shape);
      return graph.emit(std::move(*operation), {&x, 1}, 1, shape, type);
    }
  }
  std::array operands{spread_or_expand(graph, a, shape), spread_or_expand(graph, b, shape)};
  const std::size_t width = count_values(shape);
  if (operands[1].count() != width) operands[0] = expand(graph, operands[0], shape);
  const std::size_t narrow = std::min(operands[0].count(), operands[1].count());
  return graph.emit(Arithmetic{kind}, operands, narrow == width ? 1 : narrow, shape, type);
}

Tensor choose(TensorGraph& graph, const Tensor& condition, const Tensor& yes, const Tensor& no) {
  // A truth value that is an input can choose between wide values without rounding them.
  const bool is_wide = graph.is_wide(yes) || graph.is_wide(no);
  const Tensor test = is_wide ? graph.widen(condition) : condition;
  const Tensor otherwise = combine(graph, Operator::kEqual, test, integer({0}));
  const Tensor kept = combine(graph, Operator::kMask, test, yes);
  return combine(graph, Operator::kAdd, kept, combine(graph, Operator::kMask, otherwise, no));
}

Tensor multiply_matrices(TensorGraph& graph, const Tensor& a, const Tensor& b) {
  if (a.rank() == 0 || b.rank() == 0) malformed("a product cannot take a scalar");
  if (a.rank() == 1) require_within_row(a, 0);
  const Tensor left = a.rank() == 1 ? insert_axes(graph, a, {0}) : a;
  Tensor y = multiply_stacks(graph, left, b.rank() == 1 ? insert_axes(graph, b, {1}) : b);
  if (a.rank() == 1) y = remove_axes(graph, y, {y.rank() - 2});
  return b.rank() == 1 ? remove_axes(graph, y, {y.rank() - 1}) : y;
}

Tensor transform_along(TensorGraph& graph, const Tensor& x, const Axes& axes, Operation operation) {
  const auto [moved, order, groups] = gather_axes(graph, x, axes);
  Axes back(order.size());
  for (std::size_t i = 0; i < order.size(); ++i) back[order[i]] = i;
  return permute(graph, graph.emit(std::move(operation), {&moved, 1}, groups, moved.shape, x.type),
                 back);
}

Tensor reduce_along(TensorGraph& graph, const Tensor& x, const Axes& axes, Operation operation) {
  const Gathered gathered = gather_axes(graph, x, axes);
  Shape shape = x.shape;
  for (const std::size_t axis : axes) shape[axis] = {1};
  const Type type = std::holds_alternative<ArgMax>(operation) ? Type::kInteger : x.type;
  return graph.emit(std::move(operation), {&gathered.tensor, 1}, gathered.groups, shape, type);
}

Tensor sum_of_squares(TensorGraph& graph, const Tensor& x, const Axes& axes) {
  return reduce_along(graph, combine(graph, Operator::kMultiply, x, x), axes, Reduce{});
}

Tensor l1_length(TensorGraph& graph, const Tensor& x, const Axes& axes) {
  return reduce_along(graph, activate(graph, x, {Function::kAbs}), axes, Reduce{});
}

Tensor l2_length(TensorGraph& graph, const Tensor& x, const Axes& axes) {
  return activate(graph, sum_of_squares(graph, x, axes), {Function::kSqrt});
}

Tensor divide_unless_zero(TensorGraph& graph, const Tensor& x, const Tensor& divisor) {
  const Tensor one_if_zero = combine(graph, Operator::kEqual, divisor, real(0));
  return combine(graph, Operator::kDivide, x, combine(graph, Operator::kAdd, divisor, one_if_zero));
}

}  // namespace denserun::onnx

#include "import/onnx_operators.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <set>

#include "model/refusal.hpp"

namespace denserun::onnx {
namespace {

using Function = Activation::Kind;
using Operator = Arithmetic::Kind;
using Shape = std::vector<std::size_t>;

std::string describe(const Shape& shape) { return cat('(', join(shape, ", "), ')'); }

// Axes and broadcasting.

/// The position in x's row shape of an ONNX axis.
std::size_t row_axis(const Rows& x, std::int64_t axis) {
  if (axis >= 0 && x.lost_batch_axis) unsupported("an earlier Squeeze removed the batch axis");
  const auto rank = static_cast<std::int64_t>(x.rank());
  if (axis < -rank || axis >= rank) malformed("axis ", axis, " is out of range for rank ", rank);
  const auto position = static_cast<std::size_t>(axis < 0 ? axis + rank : axis);
  if (position >= x.leading.size()) return position - x.leading.size();
  if (position > 0)
    unsupported("earlier nodes treat axis ", axis,
                " as more rows, and it cannot also be part of a row");
  unsupported("axis ", axis, " would mix the rows of a batch",
              rank == 1 ? "; export the model with a batch axis" : "");
}

/// Refuses an operation over the axes [first, last) unless they hold every value of the row.
void require_whole_row(const Rows& x, std::size_t first, std::size_t last) {
  for (std::size_t axis = 0; axis < x.row_shape.size(); ++axis) {
    if ((axis < first || axis >= last) && x.row_shape[axis] != 1) {
      unsupported("it works on only a part of each row of shape ", describe(x.row_shape));
    }
  }
}

/// The constant's value for each column of x, by NumPy's rules.
std::vector<float> broadcast(const Constant& constant, const Rows& x) {
  Shape target(x.leading.size(), 1);
  target.insert(target.end(), x.row_shape.begin(), x.row_shape.end());
  const auto fits = [](std::size_t size, std::size_t wanted) {
    return size == wanted || size == 1;
  };
  if (constant.shape.size() > target.size() ||
      !std::equal(constant.shape.rbegin(), constant.shape.rend(), target.rbegin(), fits)) {
    unsupported("a constant of shape ", describe(constant.shape), " does not fit a row of shape ",
                describe(x.row_shape));
  }
  // From the last axis outwards, repeat each block that the constant does not vary over.
  std::vector<float> values = constant.floats;
  std::size_t block = 1;
  for (std::size_t back = 1; back <= target.size(); ++back) {
    const std::size_t wanted = target[target.size() - back];
    if (back > constant.shape.size() || constant.shape[constant.shape.size() - back] != wanted) {
      std::vector<float> repeated(values.size() * wanted);
      for (std::size_t i = 0; i < repeated.size(); ++i) {
        repeated[i] = values[i / (block * wanted) * block + i % block];
      }
      values = std::move(repeated);
    }
    block *= wanted;
  }
  return values;
}

// Arithmetic.

Rows combine_rows(const NodeContext& context, Operator kind, const Rows& a, const Rows& b) {
  const bool a_is_scalar = context.graph.width(a.value) == 1;
  const bool b_is_scalar = context.graph.width(b.value) == 1;
  if (a.leading.size() != b.leading.size() || a.rank() != b.rank()) {
    unsupported("operands of different rank would mix the rows of a batch");
  }
  if (a.row_shape != b.row_shape && !a_is_scalar && !b_is_scalar) {
    unsupported("rows of shapes ", describe(a.row_shape), " and ", describe(b.row_shape),
                " do not combine");
  }
  Rows result = a_is_scalar ? b : a;
  result.lost_batch_axis = a.lost_batch_axis || b.lost_batch_axis;
  result.value = context.graph.add(Arithmetic{kind}, {a.value, b.value});
  return result;
}

/// `x op constant`, or `constant op x`, as a scale and a shift.
Affine as_affine(Operator kind, std::vector<float> constant, bool constant_is_first) {
  const std::size_t width = constant.size();
  const auto all = [&](float value) { return std::vector<float>(width, value); };
  switch (kind) {
    case Operator::kAdd:
      return {all(1), constant};
    case Operator::kSubtract:
      if (constant_is_first) return {all(-1), constant};
      for (float& value : constant) value = -value;
      return {all(1), constant};
    case Operator::kMultiply:
      break;
    case Operator::kDivide:
      if (constant_is_first) unsupported("the dividend must not be a constant");
      for (float& value : constant) {
        if (value != 0 && std::isinf(1 / value))
          unsupported("the divisor ", value, " is too small");
        value = 1 / value;
      }
      break;
  }
  return {constant, all(0)};
}

template <Operator kKind>
Symbol arithmetic(const NodeContext& context) {
  if (context.attribute("axis") != nullptr) unsupported("the axis attribute is not supported");
  const bool constant_is_first = context.is_constant(0);
  if (!constant_is_first && !context.is_constant(1)) {
    return combine_rows(context, kKind, context.float_rows(0), context.float_rows(1));
  }
  const Rows& x = context.float_rows(constant_is_first ? 1 : 0);
  const Constant& constant = context.float_constant(constant_is_first ? 0 : 1);
  return context.apply(as_affine(kKind, broadcast(constant, x), constant_is_first), x);
}

// Products.

/// Input 0 times input 1, which is a constant matrix or vector.
Rows product(const NodeContext& context, bool transposed) {
  Rows x = context.float_rows(0);
  const Constant& matrix = context.float_constant(1);
  if (matrix.shape.empty() || matrix.shape.size() > 2) unsupported("the weights must be a matrix");
  const std::size_t last_axis = row_axis(x, -1);
  require_whole_row(x, last_axis, last_axis + 1);
  const std::size_t inputs = transposed ? matrix.shape.back() : matrix.shape.front();
  if (inputs != x.row_shape.back()) {
    malformed("weights of shape ", describe(matrix.shape), " do not fit a row of shape ",
              describe(x.row_shape));
  }
  const std::size_t outputs = matrix.floats.size() / inputs;
  x.row_shape.pop_back();
  if (matrix.shape.size() == 2) x.row_shape.push_back(outputs);
  std::vector<float> weights = transposed ? transpose(matrix.floats, inputs) : matrix.floats;
  return context.apply(Dense{std::move(weights), std::vector<float>(outputs), {}}, x);
}

Symbol mat_mul(const NodeContext& context) { return product(context, false); }

Rows scale(const NodeContext& context, const Rows& x, float factor) {
  if (factor == 1) return x;
  const std::vector<float> factors(context.graph.width(x.value), factor);
  return context.apply(as_affine(Operator::kMultiply, factors, false), x);
}

Symbol gemm(const NodeContext& context) {
  if (context.integer_attribute("transA", 0) != 0) {
    unsupported("transA would mix the rows of a batch");
  }
  if (context.rows(0).rank() != 2) malformed("input 0 must be a matrix");
  Rows y = product(context, context.integer_attribute("transB", 0) != 0);
  y = scale(context, y, context.float_attribute("alpha", 1));
  const float beta = context.float_attribute("beta", 1);
  if (!context.has_input(2) || beta == 0) return y;
  if (!context.is_constant(2)) {
    return combine_rows(context, Operator::kAdd, y, scale(context, context.float_rows(2), beta));
  }
  std::vector<float> bias = broadcast(context.float_constant(2), y);
  for (float& value : bias) value *= beta;
  return context.apply(as_affine(Operator::kAdd, std::move(bias), false), y);
}

// Activations.

Rows activate(const NodeContext& context, Activation activation) {
  return context.apply(Activate{activation}, context.float_rows(0));
}

template <Function kFunction>
Symbol plain(const NodeContext& context) {
  return activate(context, {kFunction});
}

Symbol leaky_relu(const NodeContext& context) {
  return activate(context, {Function::kLeakyRelu, context.float_attribute("alpha", 0.01F)});
}

Symbol elu(const NodeContext& context) {
  return activate(context, {Function::kElu, context.float_attribute("alpha", 1)});
}

Symbol gelu(const NodeContext& context) {
  const AttributeProto* approximate = context.attribute("approximate");
  const bool tanh = approximate != nullptr && approximate->text == "tanh";
  return activate(context, {tanh ? Function::kGeluTanh : Function::kGelu});
}

/// The bounds are attributes before opset 11, and inputs from then on.
Symbol clip(const NodeContext& context) {
  const auto bound = [&](std::size_t input, std::string_view name, float if_absent) {
    if (!context.has_input(input)) return context.float_attribute(name, if_absent);
    const std::vector<float>& values = context.float_constant(input).floats;
    if (values.size() != 1) malformed(name, " must be a single number");
    return values[0];
  };
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  const float highest = bound(2, "max", kInfinity);
  return activate(context,
                  {Function::kClip, std::min(bound(1, "min", -kInfinity), highest), highest});
}

// Operations over a whole row.

/// Before opset 13 it covers every axis from `axis` on, and from then on that axis alone.
template <bool kLogarithm>
Symbol softmax(const NodeContext& context) {
  const Rows& x = context.float_rows(0);
  const bool one_axis = context.opset >= 13;
  const std::size_t axis = row_axis(x, context.integer_attribute("axis", one_axis ? -1 : 1));
  require_whole_row(x, axis, one_axis ? axis + 1 : x.row_shape.size());
  return context.apply(Softmax{kLogarithm}, x);
}

Symbol arg_max(const NodeContext& context) {
  if (context.integer_attribute("select_last_index", 0) != 0) {
    unsupported("select_last_index is not supported");
  }
  Rows x = context.float_rows(0);
  const std::size_t axis = row_axis(x, context.integer_attribute("axis", 0));
  require_whole_row(x, axis, axis + 1);
  const bool keep_axis = context.integer_attribute("keepdims", 1) != 0;
  x.row_shape.assign(x.row_shape.size() - (keep_axis ? 0 : 1), 1);
  x.type = ElementType::kInt64;
  return context.apply(ArgMax{}, x);
}

// Operations that move no data.

Symbol flatten(const NodeContext& context) {
  Rows x = context.rows(0);
  const std::int64_t axis = context.integer_attribute("axis", 1);
  const bool after_last = !x.lost_batch_axis && axis == static_cast<std::int64_t>(x.rank());
  require_whole_row(x, after_last ? x.row_shape.size() : row_axis(x, axis), x.row_shape.size());
  const bool one_row = std::ranges::count(x.leading, 1) == std::ssize(x.leading);
  x.leading = {one_row ? 1 : 0};
  x.row_shape = {context.graph.width(x.value)};
  return x;
}

/// The axes are an attribute before opset 13, and an input from then on.
Symbol squeeze(const NodeContext& context) {
  Rows x = context.rows(0);
  std::vector<std::int64_t> axes;
  if (const AttributeProto* attribute = context.attribute("axes")) axes = attribute->integers;
  if (context.has_input(1)) axes = context.constant(1).integers;
  if (axes.empty()) {
    // With no axes it drops all of size one, so those must not have been taken for rows.
    if (std::find(x.leading.begin() + 1, x.leading.end(), 1) != x.leading.end())
      unsupported("it would remove an axis that counts rows");
    x.lost_batch_axis = x.leading[0] == 1;
    std::erase(x.row_shape, 1);
  }

  std::set<std::size_t, std::greater<>> positions;
  for (const std::int64_t axis : axes) positions.insert(row_axis(x, axis));
  for (const std::size_t position : positions) {
    const std::size_t size = x.row_shape[position];
    if (size != 1) malformed("an axis of size ", size, " cannot be squeezed");
    x.row_shape.erase(x.row_shape.begin() + static_cast<std::ptrdiff_t>(position));
  }
  return x;
}

Symbol identity(const NodeContext& context) { return context.input(0); }

Symbol constant(const NodeContext& context) {
  if (context.node.attributes.size() != 1) malformed("it must have exactly one attribute");
  const auto& [name, value] = *context.node.attributes.begin();
  if (value.tensor)
    return std::make_shared<Constant>(decode_constant(*value.tensor, context.folder));
  Constant listed{{}, value.floats, value.integers};
  const std::size_t count = value.floats.size() + value.integers.size();
  if (!value.floats.empty() && !value.integers.empty()) malformed("it mixes floats and integers");
  if (name == "value_floats" || name == "value_ints") {
    listed.shape = {count};
  } else if (count != 1) {
    unsupported("attribute ", quote(name), " is not supported");
  }
  return std::make_shared<Constant>(std::move(listed));
}

struct Entry {
  std::string_view op_type;
  Translator translate;
};

constexpr std::array kOperators{
    Entry{"Add", arithmetic<Operator::kAdd>},
    Entry{"ArgMax", arg_max},
    Entry{"Clip", clip},
    Entry{"Constant", constant},
    Entry{"Div", arithmetic<Operator::kDivide>},
    Entry{"Elu", elu},
    Entry{"Flatten", flatten},
    Entry{"Gelu", gelu},
    Entry{"Gemm", gemm},
    Entry{"Identity", identity},
    Entry{"LeakyRelu", leaky_relu},
    Entry{"LogSoftmax", softmax<true>},
    Entry{"MatMul", mat_mul},
    Entry{"Mul", arithmetic<Operator::kMultiply>},
    Entry{"Relu", plain<Function::kRelu>},
    Entry{"Sigmoid", plain<Function::kSigmoid>},
    Entry{"Softmax", softmax<false>},
    Entry{"Softplus", plain<Function::kSoftplus>},
    Entry{"Squeeze", squeeze},
    Entry{"Sub", arithmetic<Operator::kSubtract>},
    Entry{"Tanh", plain<Function::kTanh>},
};

}  // namespace

Translator find_translator(const NodeProto& node) {
  const auto* entry = std::ranges::find(kOperators, node.op_type, &Entry::op_type);
  return entry != kOperators.end() && is_default_domain(node.domain) ? entry->translate : nullptr;
}

}  // namespace denserun::onnx

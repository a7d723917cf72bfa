#include "model/graph.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <span>

#include "model/refusal.hpp"
#include "support/text.hpp"

namespace denserun {
namespace {

using Widths = std::span<const std::size_t>;

template <class... Pieces>
void require(bool condition, const Pieces&... complaint) {
  if (!condition) malformed(complaint...);
}

std::size_t only(Widths operands) {
  require(operands.size() == 1, "the operation takes one operand, not ", operands.size());
  return operands[0];
}

void check(const Activation& activation) {
  require(activation.kind <= Activation::Kind::kGeluTanh, "unknown activation ",
          static_cast<unsigned>(activation.kind));
  if (activation.kind == Activation::Kind::kClip) {
    require(activation.alpha <= activation.beta, "the bounds of clip are out of order");
  } else {
    require(std::isfinite(activation.alpha), "the activation's alpha is not finite");
  }
}

// Each overload checks an operation against its operands and returns the width of its result.

std::size_t result_width(const Input& /*input*/, Widths /*operands*/) {
  malformed("an input needs a name and a shape");
}

std::size_t result_width(const Dense& dense, Widths operands) {
  const std::size_t inputs = only(operands);
  const std::size_t outputs = dense.bias.size();
  require(dense.weights.size() == inputs * outputs, "a dense layer of ", inputs, " -> ", outputs,
          " needs ", inputs * outputs, " weights, not ", dense.weights.size());
  check(dense.activation);
  return outputs;
}

std::size_t result_width(const Activate& activate, Widths operands) {
  check(activate.activation);
  return only(operands);
}

std::size_t result_width(const Affine& affine, Widths operands) {
  const std::size_t width = only(operands);
  require(affine.scale.size() == width && affine.shift.size() == width,
          "scale and shift must each have ", count_of(width, "value"));
  return width;
}

std::size_t result_width(const Arithmetic& arithmetic, Widths operands) {
  require(arithmetic.kind <= Arithmetic::Kind::kDivide, "unknown kind of arithmetic");
  require(operands.size() == 2, "arithmetic takes two operands, not ", operands.size());
  const auto [narrow, wide] = std::minmax(operands[0], operands[1]);
  require(narrow == wide || narrow == 1, "widths ", narrow, " and ", wide, " do not combine");
  return wide;
}

std::size_t result_width(const Softmax& /*softmax*/, Widths operands) { return only(operands); }

std::size_t result_width(const ArgMax& /*argmax*/, Widths operands) {
  only(operands);
  return 1;
}

void check(const TensorSpec& spec, const std::vector<Port>& others) {
  const auto same_name = [&](const Port& port) { return port.spec.name == spec.name; };
  require(std::ranges::none_of(others, same_name), "the name ", quote(spec.name), " is used twice");
  std::size_t width = 1;
  for (const std::size_t size : spec.row_shape) {
    require(size >= 1 && size <= kMaxWidth / width, "a row of ", quote(spec.name),
            " must hold between 1 and ", kMaxWidth, " values");
    width *= size;
  }
}

}  // namespace

std::size_t TensorSpec::width() const noexcept {
  return std::accumulate(row_shape.begin(), row_shape.end(), std::size_t{1}, std::multiplies());
}

ValueId Graph::add_input(TensorSpec spec) {
  check(spec, inputs_);
  require(spec.type == ElementType::kFloat32, "input ", quote(spec.name), " is not float32");
  const auto value = static_cast<ValueId>(nodes_.size());
  nodes_.push_back({Input{}, {}, spec.width()});
  inputs_.push_back({std::move(spec), value});
  return value;
}

ValueId Graph::add(Operation operation, std::vector<ValueId> operands) {
  std::vector<std::size_t> widths(operands.size());
  std::ranges::transform(operands, widths.begin(), [&](ValueId value) { return width(value); });
  const std::size_t result =
      std::visit([&](const auto& each) { return result_width(each, widths); }, operation);
  require(result >= 1 && result <= kMaxWidth, "a layer must have between 1 and ", kMaxWidth,
          " outputs, not ", result);
  nodes_.push_back({std::move(operation), std::move(operands), result});
  return static_cast<ValueId>(nodes_.size() - 1);
}

void Graph::add_output(TensorSpec spec, ValueId value) {
  check(spec, outputs_);
  require(spec.width() == width(value), "output ", quote(spec.name), " has rows of ", spec.width(),
          " values, but its layer makes ", width(value));
  require(spec.type == ElementType::kFloat32 || spec.type == ElementType::kInt64, "output ",
          quote(spec.name), " has an unknown element type");
  outputs_.push_back({std::move(spec), value});
}

void Graph::require_complete() const {
  require(!inputs_.empty(), "the model has no input");
  require(!outputs_.empty(), "the model has no output");
}

std::size_t Graph::width(ValueId value) const {
  require(value < nodes_.size(), "value ", value, " is used before it is made");
  return nodes_[value].width;
}

std::size_t total_width(const std::vector<Port>& ports) {
  std::size_t total = 0;
  for (const Port& port : ports) total += port.spec.width();
  return total;
}

std::vector<float> transpose(std::span<const float> weights, std::size_t inputs) {
  require(weights.size() % inputs == 0, count_of(weights.size(), "weight"),
          " are not a whole number of rows of ", inputs);
  const std::size_t outputs = weights.size() / inputs;
  std::vector<float> result(weights.size());
  for (std::size_t output = 0; output < outputs; ++output) {
    for (std::size_t input = 0; input < inputs; ++input) {
      result[input * outputs + output] = weights[output * inputs + input];
    }
  }
  return result;
}

}  // namespace denserun

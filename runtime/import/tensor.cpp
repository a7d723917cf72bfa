#include "import/tensor.hpp"

#include <algorithm>
#include <cmath>

#include "model/refusal.hpp"

namespace denserun::onnx {
namespace {

template <class Value>
Tensor constant_of(Shape shape, Tensor::Type type, std::vector<Value> values) {
  if (values.size() != count_values(shape)) {
    malformed("its data does not fit its shape of ", count_of(count_values(shape), "value"));
  }
  require_rows_once(shape);
  return {std::move(shape), type, std::make_shared<const std::vector<Value>>(std::move(values))};
}

}  // namespace

Tensor::Reals Tensor::reals() const {
  if (const auto* values = std::get_if<Reals>(&data)) return *values;
  if (const auto* values = std::get_if<Doubles>(&data))
    return std::make_shared<const std::vector<float>>((*values)->begin(), (*values)->end());
  constexpr auto kLargestExact = static_cast<std::int64_t>(kMaxWidth);
  std::vector<float> values;
  for (const std::int64_t value : fixed_integers()) {
    if (value < -kLargestExact || value > kLargestExact) {
      unsupported("the integer ", value, " is beyond ", kLargestExact, ", where fp32 is exact");
    }
    values.push_back(static_cast<float>(value));
  }
  return std::make_shared<const std::vector<float>>(std::move(values));
}

std::vector<WideNumber> Tensor::wide_numbers() const {
  const auto widened = [](const auto& values) {
    return std::vector<WideNumber>(values.begin(), values.end());
  };
  if (const auto* values = std::get_if<Reals>(&data)) return widened(**values);
  if (const auto* values = std::get_if<Doubles>(&data)) return widened(**values);
  return widened(fixed_integers());
}

const std::vector<Size>& Tensor::integers() const {
  const auto* values = std::get_if<Integers>(&data);
  if (values == nullptr) malformed("a list of integers holds something else");
  return **values;
}

std::vector<std::int64_t> Tensor::fixed_integers() const {
  std::vector<std::int64_t> values(integers().size());
  std::ranges::transform(integers(), values.begin(), &Size::fixed);
  return values;
}

std::optional<float> Tensor::uniform_value() const {
  if (!is_constant() || count() == 0) return std::nullopt;
  return only_value(*reals());
}

Tensor make_constant(Shape shape, std::vector<float> values) {
  return constant_of(std::move(shape), Tensor::Type::kReal, std::move(values));
}

Tensor make_constant(Shape shape, std::vector<Size> values) {
  return constant_of(std::move(shape), Tensor::Type::kInteger, std::move(values));
}

Tensor make_constant(Shape shape, std::vector<double> values) {
  return constant_of(std::move(shape), Tensor::Type::kReal, std::move(values));
}

/// An integer's fraction is dropped.
Tensor make_constant(Shape shape, Tensor::Type type, std::span<const WideNumber> values) {
  if (type == Tensor::Type::kReal) {
    std::vector<double> reals(values.size());
    std::ranges::transform(values, reals.begin(), rounded_to<double>);
    return make_constant(std::move(shape), std::move(reals));
  }
  std::vector<Size> integers;
  for (WideNumber value : values) {
    if (auto* real = std::get_if<double>(&value)) *real = std::trunc(*real);
    const std::optional<std::int64_t> integer = as_integer(value);
    if (!integer) malformed(rounded_to<float>(value), " cannot be an integer");
    integers.push_back({*integer});
  }
  return make_constant(std::move(shape), std::move(integers));
}

Tensor make_integer_list(const std::vector<std::int64_t>& values) {
  std::vector<Size> sizes;
  sizes.reserve(values.size());
  for (const std::int64_t value : values) sizes.push_back({value});
  return make_list(std::move(sizes));
}

}  // namespace denserun::onnx

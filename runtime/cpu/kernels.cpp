// Compiled once per instruction set, with DENSERUN_KERNELS naming the table. See lanes.hpp.

#include "cpu/kernels.hpp"

#include "cpu/activations.hpp"
#include "cpu/dense.hpp"
#include "cpu/lanes.hpp"

namespace denserun {
namespace {

auto row_of(Matrix x, std::size_t row) { return view(x.values + row * x.width, x.width); }

void affine(const float* scale, const float* shift, Matrix x, float* y) {
  for (std::size_t row = 0; row < x.rows; ++row) {
    view(y + row * x.width, x.width) = row_of(x, row) * view(scale, x.width) + view(shift, x.width);
  }
}

void combine(Matrix a, Matrix b, float* y, auto function) {
  if (a.width == b.width) {
    const std::size_t count = a.rows * a.width;
    view(y, count) = function(view(a.values, count), view(b.values, count));
    return;
  }
  for (std::size_t row = 0; row < a.rows; ++row) {
    if (a.width == 1) {
      view(y + row * b.width, b.width) = function(a.values[row], row_of(b, row));
    } else {
      view(y + row * a.width, a.width) = function(row_of(a, row), b.values[row]);
    }
  }
}

void arithmetic(Arithmetic::Kind kind, Matrix a, Matrix b, float* y) {
  switch (kind) {
    case Arithmetic::Kind::kAdd:
      return combine(a, b, y, [](const auto& left, const auto& right) { return left + right; });
    case Arithmetic::Kind::kSubtract:
      return combine(a, b, y, [](const auto& left, const auto& right) { return left - right; });
    case Arithmetic::Kind::kMultiply:
      return combine(a, b, y, [](const auto& left, const auto& right) { return left * right; });
    case Arithmetic::Kind::kDivide:
      return combine(a, b, y, [](const auto& left, const auto& right) { return left / right; });
  }
}

/// A NaN need not win the maximum: it reaches every column through the sum.
void softmax(bool logarithm, Matrix x, float* y) {
  for (std::size_t row = 0; row < x.rows; ++row) {
    view(y + row * x.width, x.width) = row_of(x, row) - row_of(x, row).maxCoeff();
  }
  transform(y, x.rows * x.width, y, [](const Lanes& v) { return exp_of_negative(v); });
  for (std::size_t row = 0; row < x.rows; ++row) {
    auto result = view(y + row * x.width, x.width);
    const float sum = result.sum();
    if (logarithm) {
      result = row_of(x, row) - row_of(x, row).maxCoeff() - __builtin_logf(sum);
    } else {
      result *= 1 / sum;
    }
  }
}

void argmax(Matrix x, float* y) {
  for (std::size_t row = 0; row < x.rows; ++row) {
    const float* scores = x.values + row * x.width;
    std::size_t best = 0;
    for (std::size_t i = 1; i < x.width && __builtin_isnan(scores[best]) == 0; ++i) {
      if (!(scores[i] <= scores[best])) best = i;
    }
    y[row] = static_cast<float>(best);
  }
}

}  // namespace

const Kernels DENSERUN_KERNELS{kLanes, kPanelWidth, dense,   activate,
                               affine, arithmetic,  softmax, argmax};

}  // namespace denserun

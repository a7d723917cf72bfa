#pragma once

// The dense layer, for kernels.cpp alone: which tiles are multiplied, and in which order.

#include <cstdint>

#include "cpu/activations.hpp"
#include "cpu/kernels.hpp"
#include "cpu/tile.hpp"

namespace denserun {
namespace {

static_assert(kPanelWidth <= kMaxPanelWidth);

inline std::size_t whole_vectors(std::size_t columns) {
  return (columns + kLanes - 1) / kLanes * kLanes;
}

/// Lists the positions of the values that are not zero, and returns how many there are.
inline std::size_t list_nonzero(const float* values, std::size_t count, std::uint16_t* list) {
  std::size_t listed = 0;
  for (std::size_t i = 0; i < count; ++i) {
    std::uint32_t bits = 0;
    __builtin_memcpy(&bits, values + i, sizeof bits);
    list[listed] = static_cast<std::uint16_t>(i);
    listed += bits == 0 ? 0 : 1;
  }
  return listed;
}

/// At most kDenseRows rows on their way through a layer.
class DensePass {
 public:
  DensePass(const PackedDense& layer, Matrix x, float* y, float* workspace)
      : layer_(layer),
        x_(x),
        y_(y),
        whole_(layer.outputs / kPanelWidth * kPanelWidth),
        edge_width_(whole_vectors(layer.outputs - whole_)),
        edge_(workspace),
        slab_(workspace + x.rows * kMaxPanelWidth) {}

  void run() const {
    for (std::size_t first = 0; first < layer_.inputs; first += layer_.slab_depth) add_slab(first);
    // A last panel that is not whole was summed aside, where its padding had room.
    for (std::size_t row = 0; row < x_.rows && edge_width_ > 0; ++row) {
      copy_few(edge_ + row * edge_width_, layer_.outputs - whole_,
               y_ + row * layer_.outputs + whole_);
    }
  }

 private:
  void add_slab(std::size_t first) const {
    const std::size_t depth = lesser(layer_.slab_depth, layer_.inputs - first);
    const bool rectify =
        layer_.activation.kind == Activation::Kind::kRelu && first + depth == layer_.inputs;
    const float* weights = layer_.weights + first * (whole_ + edge_width_);
    PanelProduct product{inputs_of(first, depth), nullptr, depth};
    product.floor = rectify ? 0 : -__builtin_inff();

    // One row is bound by reading the weights, and after ReLU half of them are not needed.
    std::uint16_t nonzero[kMaxSlabDepth];  // NOLINT(modernize-avoid-c-arrays): as in tile.hpp.
    if (x_.rows == 1 && layer_.skips_zeros) {
      product.terms = list_nonzero(product.x.first, depth, nonzero);
      if (product.terms < depth - depth / 8) product.listed = nonzero;
    }

    const auto aim = [&](std::size_t column, Strided<float> y) -> const PanelProduct& {
      product.weights = weights + column * depth;
      product.y = y;
      product.seeds = {first == 0 ? layer_.bias + column : y.first, first == 0 ? 0 : y.stride};
      return product;
    };
    // A single row has registers to spare, and takes several panels at once.
    constexpr std::size_t kRowWidth = std::size_t{kIndependentSums} * kLanes;
    std::size_t column = 0;
    for (; x_.rows == 1 && column + kRowWidth <= whole_; column += kRowWidth) {
      multiply_one_row<kIndependentSums>(aim(column, {y_ + column, 0}));
    }
    for (; column < whole_; column += kPanelWidth) {
      multiply_panel(aim(column, {y_ + column, layer_.outputs}), x_.rows, kPanelWidth);
    }
    if (edge_width_ > 0) multiply_panel(aim(whole_, {edge_, edge_width_}), x_.rows, edge_width_);
  }

  /// Rows that lie far apart crowd into a few sets of the cache, so those that many panels will
  /// read are first put together.
  [[nodiscard]] Strided<const float> inputs_of(std::size_t first, std::size_t depth) const {
    const Strided<const float> apart{x_.values + first, x_.width};
    if (depth == x_.width || x_.rows <= kTileRows || layer_.outputs < 128) return apart;
    for (std::size_t row = 0; row < x_.rows; ++row) {
      __builtin_memcpy(slab_ + row * depth, apart.row(row), depth * sizeof(float));
    }
    return {slab_, depth};
  }

  const PackedDense& layer_;
  const Matrix x_;
  float* const y_;
  const std::size_t whole_;  // The columns of the whole panels.
  const std::size_t edge_width_;
  float* const edge_;
  float* const slab_;
};

/// With one output a tile would be nearly all padding, so the vectors run along the inputs.
template <int kRows, int kWidth>
[[gnu::flatten]] void dot_rows(const PackedDense& layer, const float* x, float* y) {
  using Part = Eigen::Array<float, kWidth, 1>;
  const std::size_t inputs = layer.inputs;
  const float* weights = layer.weights;
  const auto terms = [&](std::size_t row, std::size_t input) {
    return Part::Map(x + row * inputs + input) * Part::Map(weights + input);
  };
  Eigen::Array<float, kWidth, kRows> sums;
  unrolled<kRows>([&](auto row) { sums.col(row) = terms(row, 0); });
  std::size_t input = kWidth;
  for (; input + kWidth <= inputs; input += kWidth) {
    unrolled<kRows>([&](auto row) { sums.col(row) += terms(row, input); });
  }
  Eigen::Array<float, kRows, 1> totals;
  unrolled<kRows>([&](auto row) { totals[row] = sums.col(row).sum(); });
  for (; input < inputs; ++input) {
    unrolled<kRows>([&](auto row) { totals[row] += x[row * inputs + input] * weights[input]; });
  }
  decltype(totals)::Map(y) = totals + layer.bias[0];
}

/// Picks the widest vector that the inputs fill.
template <int kWidth = kLanes>
void multiply_one_output(const PackedDense& layer, Matrix x, float* y) {
  if constexpr (kWidth > 1) {
    if (x.width < kWidth) return multiply_one_output<(kWidth > 4 ? kWidth / 2 : 1)>(layer, x, y);
  }
  constexpr int kRows = kIndependentSums;
  std::size_t row = 0;
  for (; row + kRows <= x.rows; row += kRows)
    dot_rows<kRows, kWidth>(layer, x.values + row * x.width, y + row);
  for (; row < x.rows; ++row) dot_rows<1, kWidth>(layer, x.values + row * x.width, y + row);
}

inline void dense(const PackedDense& layer, Matrix x, float* y, float* workspace) {
  if (layer.outputs == 1) {
    multiply_one_output(layer, x, y);
    return activate(layer.activation, y, x.rows, y);
  }
  for (std::size_t row = 0; row < x.rows; row += kDenseRows) {
    const Matrix part{x.values + row * x.width, lesser(kDenseRows, x.rows - row), x.width};
    float* sums = y + row * layer.outputs;
    DensePass(layer, part, sums, workspace).run();
    const Activation::Kind kind = layer.activation.kind;
    if (kind == Activation::Kind::kRelu || kind == Activation::Kind::kIdentity) continue;
    activate(layer.activation, sums, part.rows * layer.outputs, sums);
  }
}

}  // namespace
}  // namespace denserun

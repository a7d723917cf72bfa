#pragma once

// The dense layer, for kernels.cpp alone.
//
// A tile of rows by vectors stays in registers from its bias to its activation. Each step of the
// inner loop loads one row of a panel and broadcasts one input per row; the compiler unrolls the
// tile and contracts the products into fused multiply-adds.

#include <cstring>

#include "cpu/activations.hpp"
#include "cpu/kernels.hpp"
#include "cpu/lanes.hpp"

namespace denserun {
namespace {

constexpr std::size_t kPanelWidth = std::size_t{kTileVectors} * kLanes;

/// One panel of a layer.
struct Panel {
  const PackedDense& layer;
  const float* constants;
  std::size_t columns;  ///< Without the padding.
};

// Plain arrays, because std::array's functions would be shared among the instruction sets.
// NOLINTBEGIN(modernize-avoid-c-arrays)

/// Activates a tile that is in memory, and writes the columns that are not padding.
[[gnu::noinline]] inline void finish_tile(const Panel& panel, float* tile, std::size_t rows,
                                          std::size_t padded, float* y) {
  activate(panel.layer.activation, tile, rows * padded, tile);
  for (std::size_t row = 0; row < rows; ++row) {
    view(y + row * panel.layer.outputs, panel.columns) = view(tile + row * padded, panel.columns);
  }
}

template <int kRows, int kVectors>
[[gnu::flatten]] void multiply_tile(const Panel& panel, const float* x, float* y) {
  constexpr std::size_t kPadded = std::size_t{kVectors} * kLanes;
  const std::size_t inputs = panel.layer.inputs;
  const auto each = [](auto step) {
#pragma GCC unroll 8
    for (std::size_t row = 0; row < kRows; ++row) {
#pragma GCC unroll 8
      for (std::size_t vector = 0; vector < kVectors; ++vector) step(row, vector, vector * kLanes);
    }
  };

  Lanes sums[kRows][kVectors];
  const float* constants = panel.constants;
  each([&](auto row, auto vector, auto column) { sums[row][vector] = load(constants + column); });
  for (std::size_t input = 0; input < inputs; ++input) {
    constants += kPadded;
    each([&](auto row, auto vector, auto column) {
      sums[row][vector] += load(constants + column) * x[row * inputs + input];
    });
  }

  const Activation::Kind kind = panel.layer.activation.kind;
  const bool relu = kind == Activation::Kind::kRelu;
  if (panel.columns == kPadded && (relu || kind == Activation::Kind::kIdentity)) {
    const float lowest = relu ? 0.0F : -__builtin_inff();
    const std::size_t outputs = panel.layer.outputs;
    each([&](auto row, auto vector, auto column) {
      store(sums[row][vector].max(lowest), y + row * outputs + column);
    });
  } else {
    alignas(64) float tile[kRows * kPadded];
    each([&](auto row, auto vector, auto column) {
      store(sums[row][vector], tile + row * kPadded + column);
    });
    finish_tile(panel, tile, kRows, kPadded, y);
  }
}

// NOLINTEND(modernize-avoid-c-arrays)

/// Covers the rows with tiles of kRows, and what is left with one shorter tile.
template <int kVectors, int kRows = kTileRows>
void multiply_rows(const Panel& panel, const float* x, std::size_t rows, float* y) {
  for (; rows >= kRows; rows -= kRows) {
    multiply_tile<kRows, kVectors>(panel, x, y);
    x += kRows * panel.layer.inputs;
    y += kRows * panel.layer.outputs;
  }
  if constexpr (kRows > 1) {
    if (rows > 0) multiply_rows<kVectors, kRows - 1>(panel, x, rows, y);
  }
}

/// Picks the narrowest tile that covers the panel.
template <int kVectors = kTileVectors>
void multiply_panel(const Panel& panel, Matrix x, float* y) {
  if constexpr (kVectors > 1) {
    if (panel.columns <= std::size_t{kVectors - 1} * kLanes) {
      return multiply_panel<kVectors - 1>(panel, x, y);
    }
  }
  multiply_rows<kVectors>(panel, x.values, x.rows, y);
}

/// With one output a tile would be nearly all padding, so the vectors run along the inputs.
inline void multiply_one_output(const PackedDense& layer, Matrix x, float* y) {
  using RowMajor = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  const auto rows = RowMajor::Map(x.values, static_cast<Eigen::Index>(x.rows),
                                  static_cast<Eigen::Index>(x.width));
  auto sums = view(y, x.rows);
  sums.setConstant(layer.panels[0]);
  sums.matrix().noalias() += rows * view(layer.panels + 1, x.width).matrix();
  activate(layer.activation, y, x.rows, y);
}

inline void dense(const PackedDense& layer, Matrix x, float* y) {
  if (layer.outputs == 1) return multiply_one_output(layer, x, y);
  for (std::size_t column = 0; column < layer.outputs; column += kPanelWidth) {
    const std::size_t left = layer.outputs - column;
    const Panel panel{layer, layer.panels + column * (layer.inputs + 1),
                      left < kPanelWidth ? left : kPanelWidth};
    multiply_panel(panel, x, y + column);
  }
}

}  // namespace
}  // namespace denserun

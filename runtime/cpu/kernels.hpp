#pragma once

// The CPU kernels, as a table of functions. kernels.cpp is compiled once per instruction set.
// Matrices are row-major without gaps, and an output never overlaps an input.

#include <cstddef>

#include "denserun/activation.hpp"
#include "model/graph.hpp"

namespace denserun {

/// Of a cache line.
inline constexpr std::size_t kFloatsPerLine = 16;

/// A dense layer's constants in the order that Kernels::dense reads them.
///
/// The weights are cut into slabs of `slab_depth` inputs, and each slab into panels of
/// Kernels::panel_width outputs. A panel holds its weights for each input in turn. The last panel
/// of a slab, like the bias, is padded with zeros to whole vectors. A layer with one output is not
/// cut or padded.
struct PackedDense {
  const float* bias = nullptr;
  const float* weights = nullptr;
  std::size_t inputs = 0;
  std::size_t outputs = 0;
  std::size_t slab_depth = 0;
  Activation activation;
  /// Whether a single row may leave out its zeros, which takes finite weights.
  bool skips_zeros = false;
};

/// The deepest slab. Its inputs for kDenseRows rows stay in a level 2 cache while the panels pass.
inline constexpr std::size_t kMaxSlabDepth = 512;
/// The most rows that go through the weights together: enough to repay reading them from memory.
inline constexpr std::size_t kDenseRows = 96;
inline constexpr std::size_t kMaxPanelWidth = 64;
/// The floats that Kernels::dense needs to work in, for each row up to kDenseRows.
inline constexpr std::size_t kDenseWorkspace = kMaxSlabDepth + kMaxPanelWidth;

struct Matrix {
  const float* values;
  std::size_t rows;
  std::size_t width;
};

struct Kernels {
  std::size_t lanes;  ///< Floats per vector.
  std::size_t panel_width;
  void (*dense)(const PackedDense& layer, Matrix x, float* y, float* workspace);
  void (*activate)(Activation activation, const float* x, std::size_t count, float* y);
  void (*affine)(const float* scale, const float* shift, Matrix x, float* y);
  void (*arithmetic)(Arithmetic::Kind kind, Matrix a, Matrix b, float* y);
  void (*softmax)(bool logarithm, Matrix x, float* y);
  void (*argmax)(Matrix x, float* y);
  void (*reduce)(Reduce::Kind kind, Matrix x, float* y);
  void (*layer_norm)(LayerNorm norm, Matrix x, float* y);
  void (*multiply_matrices)(std::size_t depth, Matrix a, Matrix b, float* y);
};

// Only those for the build's architecture are defined.
extern const Kernels kBaselineKernels;
extern const Kernels kAvx2Kernels;
extern const Kernels kAvx512Kernels;

}  // namespace denserun

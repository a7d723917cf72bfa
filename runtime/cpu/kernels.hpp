#pragma once

// The CPU kernels, as a table of functions. kernels.cpp is compiled once per instruction set.
// Matrices are row-major without gaps, and an output never overlaps an input.

#include <cstddef>

#include "denserun/activation.hpp"
#include "model/graph.hpp"

namespace denserun {

/// A dense layer's constants in the order that Kernels::dense reads them.
///
/// The columns are cut into panels of Kernels::panel_width; the last panel is padded with zeros to
/// whole vectors. A panel holds its biases and then its weights for each input in turn. A layer
/// with one output is a single unpadded panel.
struct PackedDense {
  const float* panels;  ///< Aligned to 64 bytes.
  std::size_t inputs;
  std::size_t outputs;
  Activation activation;
};

struct Matrix {
  const float* values;
  std::size_t rows;
  std::size_t width;
};

struct Kernels {
  std::size_t lanes;  ///< Floats per vector.
  std::size_t panel_width;
  void (*dense)(const PackedDense& layer, Matrix x, float* y);
  void (*activate)(Activation activation, const float* x, std::size_t count, float* y);
  void (*affine)(const float* scale, const float* shift, Matrix x, float* y);
  void (*arithmetic)(Arithmetic::Kind kind, Matrix a, Matrix b, float* y);
  void (*softmax)(bool logarithm, Matrix x, float* y);
  void (*argmax)(Matrix x, float* y);
  void (*reduce)(Reduce::Kind kind, Matrix x, float* y);
  void (*layer_norm)(LayerNorm norm, Matrix x, float* y);
};

// Only those for the build's architecture are defined.
extern const Kernels kBaselineKernels;
extern const Kernels kAvx2Kernels;
extern const Kernels kAvx512Kernels;

}  // namespace denserun

#pragma once

// Each GPU kernel takes one of these structs, so the compiler keeps a launch and its kernel in
// step. The pointers are device addresses. kernels.cu shares this header, so it includes no
// standard one.

#include "denserun/activation.hpp"

namespace denserun::cuda {

using Index = unsigned long long;

/// One thread per value: y = activation(x * scale + shift).
struct ActivateArguments {
  static constexpr const char* kKernel = "denserun_activate";
  const float* x;      ///< May be `y`, if `x_stride` is `width`.
  Index x_stride;      ///< Floats from one row of x to the next.
  const float* scale;  ///< One per column, or null.
  const float* shift;  ///< One per column, or null.
  float* y;
  Index rows;
  Index width;
  Activation activation;
};

/// One thread per value. An operand's width is `width` or one, unless there is a depth.
struct ArithmeticArguments {
  static constexpr const char* kKernel = "denserun_arithmetic";
  enum class Kind : unsigned {
    kAdd,
    kSubtract,
    kMultiply,
    kDivide,
    kPower,
    kMin,
    kMax,
    kGreater,
    kEqual,
    kMask
  };
  const float* a;
  Index a_width;
  const float* b;
  Index b_width;
  float* y;
  Index rows;
  Index width;
  Kind kind;
  /// If not zero, each row of a and of b is a matrix with a side of this length, and y is their
  /// product.
  unsigned depth = 0;
};

/// One thread per row.
struct SoftmaxArguments {
  static constexpr const char* kKernel = "denserun_softmax";
  const float* x;
  float* y;
  Index rows;
  Index width;
  bool logarithm;
};

/// One thread per row.
struct ArgMaxArguments {
  static constexpr const char* kKernel = "denserun_argmax";
  const float* x;
  float* y;
  Index rows;
  Index width;
};

/// One thread per value copied.
struct CopyArguments {
  static constexpr const char* kKernel = "denserun_copy";
  const float* x;
  Index x_stride;        ///< Zero repeats one row.
  const float* columns;  ///< The column of x for each of y, or null for the first `width`.
  float* y;
  Index y_stride;
  Index rows;
  Index width;
};

/// One thread per row.
struct ReduceArguments {
  static constexpr const char* kKernel = "denserun_reduce";
  enum class Kind : unsigned { kSum, kMean, kProduct, kMin, kMax };
  const float* x;
  float* y;
  Index rows;
  Index width;
  Kind kind;
};

/// One thread per row.
struct LayerNormArguments {
  static constexpr const char* kKernel = "denserun_layer_norm";
  const float* x;
  float* y;
  Index rows;
  Index width;
  float epsilon;
  bool centred;
};

/// One thread per value of y.
struct LookupArguments {
  static constexpr const char* kKernel = "denserun_lookup";
  const float* indices;
  const float* table;
  Index entries;
  float* y;
  Index rows;
  Index width;
};

}  // namespace denserun::cuda

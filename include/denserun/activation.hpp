#pragma once

// The GPU kernels share this header, so it includes nothing.

namespace denserun {

/// A function applied to each value on its own. Every one maps NaN to NaN.
struct Activation {
  /// The numbers are stored in model.bin.
  enum class Kind : unsigned {
    kIdentity = 0,
    kRelu = 1,
    kLeakyRelu = 2,  ///< `alpha * x` below zero.
    kElu = 3,        ///< `alpha * (exp(x) - 1)` below zero.
    kClip = 4,       ///< Limits x to `[alpha, beta]`.
    kSigmoid = 5,
    kTanh = 6,
    kSoftplus = 7,
    kSilu = 8,
    kGelu = 9,       ///< The erf form.
    kGeluTanh = 10,  ///< The tanh approximation.
    kMish = 11,
    kAbs = 12,
    kExp = 13,
    kLog = 14,
    kSqrt = 15,
    kErf = 16,
    kSin = 17,
    kCos = 18,
    kFloor = 19,
    kCeil = 20,
    kRound = 21,  ///< To the nearest whole number, and a half to the even one.
  };

  Kind kind = Kind::kIdentity;
  float alpha = 0;
  float beta = 0;
};

}  // namespace denserun

#pragma once

// Arithmetic in fp64 that carries, beside each value, how far the kernels' fp32 may stray from it.

#include <cmath>
#include <cstddef>
#include <limits>

#include "model/graph.hpp"

namespace denserun {

struct Estimate {
  static constexpr double kUnknown = std::numeric_limits<double>::infinity();
  /// The relative error of one fp32 operation.
  static constexpr double kRounding = 0x1p-24;
  /// Allowed for the kernels' exp, log, tanh and erf, which are within about 1e-6.
  static constexpr double kApproximation = 4e-6;

  double value = 0;
  /// kUnknown where rounding or overflow may decide the answer, so that nothing is ruled out.
  double error = 0;

  [[nodiscard]] bool is_unknown() const { return error == kUnknown; }

  /// NaN and the infinities are matched only by themselves.
  [[nodiscard]] bool admits(double candidate) const;
};

/// Zero for NaN and the infinities.
inline double finite_magnitude(double x) { return std::isfinite(x) ? std::abs(x) : 0; }

/// The result of a sum or product whose terms add up to `magnitude` in absolute value.
Estimate rounded(double value, double inherited_error, double magnitude, std::size_t operations);

Estimate apply(const Activation& activation, const Estimate& x);
Estimate combine(Arithmetic::Kind kind, const Estimate& a, const Estimate& b);

}  // namespace denserun

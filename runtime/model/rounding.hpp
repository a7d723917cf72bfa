#pragma once

// The freedom that an honest fp32 processor has. IEEE 754 fixes the result of +, -, *, / and sqrt.
// It leaves open the order of a sum, whether a product is fused into it, how well exp and its kin
// are approximated, and whether denormals count as zero. An operation that is written with the
// steps of Rounding needs no error analysis of its own.

#include <cmath>
#include <cstdint>
#include <random>

#include "model/graph.hpp"

namespace denserun {

/// Zero for NaN and the infinities.
inline double finite_magnitude(double x) { return std::isfinite(x) ? std::abs(x) : 0; }

/// A sum of products in fp64, which also measures how far fp32 typically strays from it.
class Sum {
 public:
  void add(float factor, float other_factor = 1);

  [[nodiscard]] double total() const { return total_; }

  /// About the standard deviation of the error, in the worst of the orders that libraries use.
  /// It is zero if every order gives the same, and infinite if some order may overflow.
  [[nodiscard]] double typical_error() const;

 private:
  double total_ = 0;
  double magnitude_ = 0;       // Of the finite terms.
  double squared_totals_ = 0;  // Each addition errs in proportion to the total so far.
  double flushable_ = 0;       // The terms that vanish if denormals count as zero.
  float in_fp32_ = 0;          // Equal terms all round the same way, which statistics would miss.
  std::uint32_t terms_ = 0;    // That are not zero.
  bool all_whole_ = true;
};

/// How one evaluation of a graph rounds. The default is the ideal: each step is worked out in fp64
/// and rounded once.
class Rounding {
 public:
  /// Trials err this many times as much as a processor typically does, so that a few of them reach
  /// every cliff that a processor might in a million rows.
  static constexpr double kExaggeration = 8;

  Rounding() = default;
  /// Errs at random, the same way each time. Trials 2n and 2n + 1 err in opposite directions.
  static Rounding trial(unsigned number);
  /// The same, but its matrix products are nowhere near right.
  static Rounding broken(unsigned number);

  /// A number as this processor holds it.
  [[nodiscard]] float store(double x) const;

  float apply(const Activation& activation, float x);
  float combine(Arithmetic::Kind kind, float a, float b);
  float multiply_add(float x, float scale, float shift);
  /// `a / b`, which a kernel may take as `a * (1 / b)`.
  float scale_down(float a, float b);
  float total(const Sum& sum) { return perturb(sum.total(), sum.typical_error()); }
  /// The same for one result of a matrix product.
  float product(double total, double typical_error);

 private:
  /// Between a half and one and a half, with either sign. Zero for the ideal.
  double noise();
  float perturb(double x, double typical_error);
  /// The same for the error of an approximation, which may have one sign for every value.
  double approximate(double x, double typical_error);

  std::minstd_rand random_;
  int direction_ = 0;
  bool is_biased_ = false;
  bool is_broken_ = false;
};

}  // namespace denserun

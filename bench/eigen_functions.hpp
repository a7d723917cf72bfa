#pragma once

// Activations for the contenders that have none of their own. They have internal linkage, because
// the files that include this are compiled for different instruction sets.

#include <Eigen/Core>

#include "denserun/activation.hpp"

namespace denserun::bench {
namespace {

void activate(Activation::Kind kind, auto x) {
  if (kind == Activation::Kind::kRelu) x = x.max(0.0F);
  if (kind == Activation::Kind::kTanh) x = x.tanh();
  if (kind == Activation::Kind::kElu) x = x.max(0.0F) + x.min(0.0F).exp() - 1;
  if (kind == Activation::Kind::kSigmoid) x = x.logistic();
}

void softmax_of_columns(auto scores) {
  for (auto row : scores.colwise()) {
    row = (row.array() - row.maxCoeff()).exp();
    row /= row.sum();
  }
}

}  // namespace
}  // namespace denserun::bench

#pragma once

// What the graph's functions of one or two numbers mean, in fp64.

#include "model/graph.hpp"

namespace denserun {

double apply(const Activation& activation, double x);
double combine(Arithmetic::Kind kind, double a, double b);

}  // namespace denserun

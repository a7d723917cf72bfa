#pragma once

// The operations that only move values, and so are the same on every instruction set.

#include "cpu/kernels.hpp"

namespace denserun {

/// Writes the rows of x to y, `y_stride` floats apart.
void copy_rows(Matrix x, float* y, std::size_t y_stride);

void fill_rows(const Fill& fill, std::size_t rows, float* y);
void select_columns(const Select& select, Matrix x, float* y);
void look_up(const Lookup& lookup, Matrix indices, float* y);

}  // namespace denserun

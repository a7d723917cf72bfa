#pragma once

// The operations that only move values, and so are the same on every instruction set.

#include "cpu/kernels.hpp"

namespace denserun {

/// Writes the rows of x to y, `y_stride` floats apart.
void copy_rows(Matrix x, float* y, std::size_t y_stride);

void fill_rows(const Fill& fill, std::size_t rows, float* y);

/// The greatest length such that the columns come in runs of that many neighbours.
std::size_t run_length(const Select& select);
void select_columns(const Select& select, std::size_t run, Matrix x, float* y);

void look_up(const Lookup& lookup, Matrix indices, float* y);

}  // namespace denserun

#pragma once

#include <cstdint>

namespace cudasim {

/// A column-major matrix in GPU memory, as stored.
struct Operand {
  const float* address;
  int rows;
  int columns;
  int leading;
  bool transposed = false;
};

/// c = alpha * op(a) * op(b) + beta * c. A GEMV is one too, with vectors for b and c.
struct Product {
  Operand a, b, c;
  float alpha, beta;
  bool is_gemv;
  std::uint64_t batch_rows;  ///< How many of a network's rows it handles.
};

/// Checks a cuBLAS product, lets the box's faults at it, and queues it. Returns its status.
int submit_product(const char* name, void* handle, const Product& product);

/// That this process has given the present GPU. Call it without the GPU's mutex.
std::uint64_t product_rows_so_far();

}  // namespace cudasim

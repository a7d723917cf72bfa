#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>

namespace denserun::cli {

/// A NumPy type of real numbers, in one byte order.
struct Dtype {
  std::size_t size;
  /// Fills `values` from `bytes`. It stops at a finite value that is beyond float32, and returns
  /// how many came before.
  std::size_t (*convert)(const char* bytes, std::span<float> values);
};

/// `descr` is as in a .npy header, such as "<f4".
std::optional<Dtype> find_dtype(std::string_view descr);

}  // namespace denserun::cli

#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>

#include <tuple>

#include "support/wide_number.hpp"

namespace denserun::cli {

/// A NumPy type of real numbers, in one byte order.
struct Dtype {
  /// Fills `values` from `bytes`. It stops at a finite value that is beyond float32, and returns
  /// how many came before.
  template <class Value>
  using Convert = std::size_t (*)(const char* bytes, std::span<Value> values);

  std::size_t size;
  std::tuple<Convert<float>, Convert<WideNumber>> convert;
};

/// `descr` is as in a .npy header, such as "<f4".
std::optional<Dtype> find_dtype(std::string_view descr);

}  // namespace denserun::cli

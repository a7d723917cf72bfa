#pragma once

// The header of NumPy's .npy format: a Python dictionary of descr, fortran_order and shape.

#include <string>
#include <string_view>

#include "files/array.hpp"
#include "support/file.hpp"

namespace denserun::cli {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

struct NpyHeader {
  std::string descr;  ///< The dtype, such as "<f4".
  bool fortran_order = false;
  Shape shape;
};

/// Reads on from the end of the magic to the start of the data.
NpyHeader read_npy_header(InputFile& file);

/// All that comes before the data. Its length does not depend on the size of the first axis, so it
/// can be written again once that is known.
std::string format_npy_header(const NpyHeader& header);

}  // namespace denserun::cli

#pragma once

// NumPy's .npy format.

#include <string_view>

#include "array.hpp"
#include "support/file.hpp"

namespace denserun::cli {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

/// Reads the rest of a file whose magic has been read. It takes little-endian floats and integers
/// in C order, and converts them to float32.
InputArray read_npy(InputFile& file);

void write_npy(const OutputArray& array, OutputFile& file);

}  // namespace denserun::cli

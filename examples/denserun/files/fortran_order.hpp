#pragma once

#include <span>
#include <vector>

#include "files/array.hpp"
#include "support/file.hpp"

namespace denserun::cli {

/// Gives the bytes of an array in C order, from a file that holds it in Fortran order.
///
/// It gathers one tile at a time: the elements that share their indices before a split axis and lie
/// in a range of that axis. They are consecutive in C order. In the file they lie in evenly spaced
/// runs, one for each combination of the later indices.
class FortranOrder {
 public:
  static constexpr std::size_t kTileBytes = std::size_t{32} << 20;

  /// REQUIRES: `file` is a regular file that holds the whole array from its position on, and
  /// outlives this. The array has elements, and a tile has room for one.
  FortranOrder(InputFile& file, Shape shape, std::size_t element_size,
               std::size_t tile_bytes = kTileBytes);

  /// REQUIRES: the array has that many bytes left.
  void read(std::span<char> bytes);

 private:
  void gather_next_tile();
  /// Copies `count` elements, `step_` apart in the file, into one place of successive slabs.
  void gather_run(std::uint64_t offset, std::size_t count, std::size_t place_in_slab);
  void load_window(std::uint64_t offset, std::size_t wanted);

  InputFile& file_;
  const std::uint64_t start_;
  const Shape shape_;
  const std::size_t element_size_;

  std::size_t split_ = 0;
  std::size_t slab_bytes_;  // A slab is all that shares the indices up to the split axis's.
  std::size_t slabs_per_tile_;
  std::size_t step_;   // Bytes in the file between neighbours on the split axis.
  std::size_t pitch_;  // Bytes in the file between runs.

  std::size_t slabs_gathered_ = 0;
  std::vector<char> tile_;
  std::span<const char> unread_;
  std::vector<char> window_;  // The bytes of the file from window_start_.
  std::uint64_t window_start_ = 0;
};

}  // namespace denserun::cli

#include "files/fortran_order.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace denserun::cli {
namespace {

constexpr std::size_t kWindowBytes = std::size_t{256} << 10;
/// Reading through a gap this small costs less than the system calls that would skip it.
constexpr std::size_t kSmallGap = 4096;

/// The Fortran-order index of the element of `axes` whose C-order index is `index`.
std::size_t fortran_index(std::size_t index, std::span<const std::size_t> axes) {
  std::size_t result = 0;
  for (auto axis = axes.rbegin(); axis != axes.rend(); index /= *axis++) {
    result = result * *axis + index % *axis;
  }
  return result;
}

/// The inverse of fortran_index().
std::size_t c_index(std::size_t index, std::span<const std::size_t> axes) {
  std::size_t result = 0;
  for (const std::size_t axis : axes) {
    result = result * axis + index % axis;
    index /= axis;
  }
  return result;
}

}  // namespace

FortranOrder::FortranOrder(InputFile& file, Shape shape, std::size_t element_size,
                           std::size_t tile_bytes)
    : file_(file), start_(file.position()), shape_(std::move(shape)), element_size_(element_size) {
  slab_bytes_ = product(shape_) / shape_[0] * element_size_;
  while (slab_bytes_ > tile_bytes) slab_bytes_ /= shape_[++split_];
  slabs_per_tile_ = tile_bytes / slab_bytes_;
  step_ = product(std::span(shape_).first(split_)) * element_size_;
  pitch_ = step_ * shape_[split_];
}

void FortranOrder::read(std::span<char> bytes) {
  while (!bytes.empty()) {
    if (unread_.empty()) gather_next_tile();
    const std::size_t count = std::min(bytes.size(), unread_.size());
    std::memcpy(bytes.data(), unread_.data(), count);
    bytes = bytes.subspan(count);
    unread_ = unread_.subspan(count);
  }
}

void FortranOrder::gather_next_tile() {
  const auto earlier = std::span(shape_).first(split_);
  const auto later = std::span(shape_).subspan(split_ + 1);
  const std::size_t first = slabs_gathered_ % shape_[split_];
  const std::size_t slabs = std::min(slabs_per_tile_, shape_[split_] - first);
  const std::uint64_t offset =
      fortran_index(slabs_gathered_ / shape_[split_], earlier) * element_size_ + first * step_;
  tile_.resize(slabs * slab_bytes_);
  for (std::size_t run = 0; run < slab_bytes_ / element_size_; ++run) {
    gather_run(offset + run * pitch_, slabs, c_index(run, later) * element_size_);
  }
  slabs_gathered_ += slabs;
  unread_ = tile_;
}

void FortranOrder::gather_run(std::uint64_t offset, std::size_t count, std::size_t place_in_slab) {
  const bool runs_are_close = pitch_ - (count - 1) * step_ <= kSmallGap;
  for (std::size_t i = 0; i < count; ++i, offset += step_) {
    if (offset < window_start_ || offset >= window_start_ + window_.size()) {
      const std::size_t rest_of_run = (count - 1 - i) * step_ + element_size_;
      load_window(offset, runs_are_close       ? kWindowBytes
                          : step_ <= kSmallGap ? rest_of_run
                                               : element_size_);
    }
    std::memcpy(&tile_[i * slab_bytes_ + place_in_slab], &window_[offset - window_start_],
                element_size_);
  }
}

void FortranOrder::load_window(std::uint64_t offset, std::size_t wanted) {
  const std::size_t rest_of_array = product(shape_) * element_size_ - offset;
  window_.resize(std::min({wanted, kWindowBytes, rest_of_array}));
  window_start_ = offset;
  file_.seek(start_ + offset);
  if (file_.read(window_) < window_.size()) {
    reject(file_.name(), ": the file was cut short while it was being read");
  }
}

}  // namespace denserun::cli

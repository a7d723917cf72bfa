#include "files/npy.hpp"

#include <algorithm>

namespace denserun::cli {
namespace {

constexpr std::size_t kValuesAtOnce = std::size_t{1} << 16;

Dtype dtype_of(const NpyHeader& header, const std::string& file) {
  if (const std::optional<Dtype> dtype = find_dtype(header.descr)) return *dtype;
  reject(file, ": the dtype ", excerpt(header.descr),
         " is not one of real numbers; save array.astype(\"float32\")");
}

std::size_t count_data_bytes(const Shape& shape, std::size_t element_size,
                             const std::string& file) {
  // An empty array's other axes are checked too, since they go into the outputs' shapes.
  auto bound = static_cast<std::int64_t>(element_size);
  for (const std::size_t size : shape) {
    if (__builtin_mul_overflow(bound, std::max<std::size_t>(size, 1), &bound)) {
      reject(file, ": the shape is impossible");
    }
  }
  return product(shape) * element_size;
}

bool has_source_shape(Shape shape, const TensorSpec& spec) {
  if (spec.source_row_axis == 0 || spec.source_row_axis >= shape.size()) return false;
  shape.erase(shape.begin() + static_cast<std::ptrdiff_t>(spec.source_row_axis));
  return shape == spec.row_shape;
}

Shape find_leading_axes(const Shape& shape, const TensorSpec& spec, const std::string& file) {
  if (has_source_shape(shape, spec)) return {shape[spec.source_row_axis]};
  if (const auto leading = axes::find_leading(shape, spec.row_shape))
    return {leading->begin(), leading->end()};
  reject(file, ": the array has shape ", describe(shape), ", but the rows of input ",
         quote(spec.name), " have shape ", describe(spec.row_shape));
}

/// A regular file with the next `most` bytes of `pipe`, or all that it has.
InputFile copy_to_scratch(InputFile& pipe, std::size_t most) {
  ScratchFile scratch;
  std::vector<char> block(std::size_t{1} << 16);
  while (const std::size_t count = pipe.read({block.data(), std::min(most, block.size())})) {
    scratch.write({block.data(), count});
    most -= count;
  }
  return std::move(scratch).read_back(pipe.name());
}

}  // namespace

NpyReader::NpyReader(InputFile file, const TensorSpec& spec)
    : file_(std::move(file)),
      header_(read_npy_header(file_)),
      dtype_(dtype_of(header_, file_.name())),
      data_bytes_(count_data_bytes(header_.shape, dtype_.size, file_.name())),
      has_rows_later_(has_source_shape(header_.shape, spec)),
      leading_(find_leading_axes(header_.shape, spec, file_.name())),
      width_(spec.width()),
      slices_(has_rows_later_ ? slices_in_source(spec) : 1) {
  if (const auto size = file_.remaining()) require_data_bytes(*size);
  if (header_.fortran_order && header_.shape.size() > 1 && data_bytes_ > 0) {
    if (slices_ > 1)
      reject(file_.name(), ": a state must be in C order; save numpy.ascontiguousarray(array)");
    prepare_to_seek();
    fortran_.emplace(file_, header_.shape, dtype_.size);
  } else if (slices_ > 1) {
    prepare_to_seek();
    data_start_ = file_.position();
  }
}

/// Even the first row reaches to the end of the data, so a pipe has to be drained first.
void NpyReader::prepare_to_seek() {
  if (file_.remaining()) return;
  file_ = copy_to_scratch(file_, data_bytes_ + 1);
  require_data_bytes(file_.remaining().value_or(0));
}

void NpyReader::read_from_slices(std::span<char> bytes) {
  const std::size_t part = width_ / slices_ * dtype_.size;
  for (std::size_t done = values_read_ * dtype_.size; !bytes.empty();) {
    const std::size_t row = done / part / slices_;
    const std::size_t slice = done / part % slices_;
    const std::size_t count = std::min(part - done % part, bytes.size());
    file_.seek(data_start_ + (slice * leading_[0] + row) * part + done % part);
    if (file_.read(bytes.first(count)) < count)
      reject(file_.name(), ": it shrank while it was read");
    bytes = bytes.subspan(count);
    done += count;
  }
}

std::size_t NpyReader::read(std::size_t rows, std::vector<float>& values) {
  return read_as(rows, values);
}

std::size_t NpyReader::read(std::size_t rows, std::vector<WideNumber>& values) {
  return read_as(rows, values);
}

template <class Value>
std::size_t NpyReader::read_as(std::size_t rows, std::vector<Value>& values) {
  const std::size_t rows_left = product(leading_) - values_read_ / width_;
  rows = std::min(rows, rows_left);
  // Memory is taken as the data arrives, because nothing has vouched for a pipe's header.
  for (std::size_t left = rows * width_; left > 0;) {
    const std::size_t count = std::min(left, kValuesAtOnce);
    values.resize(values.size() + count);
    read_values(std::span(values).last(count));
    left -= count;
  }
  if (rows == rows_left && !fortran_) require_data_bytes(data_bytes_ + file_.read_up_to(1).size());
  return rows;
}

template <class Value>
void NpyReader::read_values(std::span<Value> values) {
  bytes_.resize(values.size() * dtype_.size);
  if (fortran_) {
    fortran_->read(bytes_);
  } else if (slices_ > 1) {
    read_from_slices(bytes_);
  } else if (const std::size_t count = file_.read(bytes_); count < bytes_.size()) {
    require_data_bytes(values_read_ * dtype_.size + count);
  }
  const std::size_t converted =
      std::get<Dtype::Convert<Value>>(dtype_.convert)(bytes_.data(), values);
  values_read_ += converted;
  if (converted < values.size()) {
    reject(file_.name(), ": the value at flat index ", values_read_, " is beyond float32");
  }
}

void NpyReader::require_data_bytes(std::uint64_t count) const {
  if (count < data_bytes_) {
    reject(file_.name(), ": the file is cut short: shape ", describe(header_.shape), " needs ",
           count_of(data_bytes_ - count, "more byte"));
  }
  if (count > data_bytes_) {
    reject(file_.name(), ": there is more data after the array of shape ", describe(header_.shape));
  }
}

std::optional<double> NpyReader::fraction_read() const {
  if (data_bytes_ == 0) return 1;
  return static_cast<double>(values_read_ * dtype_.size) / static_cast<double>(data_bytes_);
}

}  // namespace denserun::cli

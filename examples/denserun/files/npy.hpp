#pragma once

#include <optional>

#include "denserun/model.hpp"
#include "files/fortran_order.hpp"
#include "files/npy_dtype.hpp"
#include "files/npy_header.hpp"
#include "files/row_reader.hpp"

namespace denserun::cli {

/// A .npy array of any real dtype, byte order and memory order, as rows.
class NpyReader final : public RowReader {
 public:
  /// Takes a file whose magic has been read. The array's last axes must make a row of `spec`, or
  /// it must have the shape that the model's source has.
  NpyReader(InputFile file, const TensorSpec& spec);
  NpyReader(NpyReader&&) = delete;

  std::size_t read(std::size_t rows, std::vector<float>& values) override;
  std::size_t read(std::size_t rows, std::vector<WideNumber>& values) override;
  [[nodiscard]] std::optional<Shape> leading_axes() const override { return leading_; }
  [[nodiscard]] bool has_rows_later() const override { return has_rows_later_; }
  [[nodiscard]] std::optional<double> fraction_read() const override;

 private:
  template <class Value>
  std::size_t read_as(std::size_t rows, std::vector<Value>& values);
  void prepare_to_seek();
  void read_from_slices(std::span<char> bytes);
  template <class Value>
  void read_values(std::span<Value> values);
  /// Rejects a file that has more or fewer bytes of data than its header says.
  void require_data_bytes(std::uint64_t count) const;

  InputFile file_;
  const NpyHeader header_;
  const Dtype dtype_;
  const std::size_t data_bytes_;
  const bool has_rows_later_;
  const Shape leading_;
  const std::size_t width_;
  const std::size_t slices_;  // That each have a part of every row, one after another.
  std::uint64_t data_start_ = 0;
  std::optional<FortranOrder> fortran_;
  std::size_t values_read_ = 0;
  std::vector<char> bytes_;
};

}  // namespace denserun::cli

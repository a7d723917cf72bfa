#include "files/outputs.hpp"

#include <unistd.h>

#include <cmath>

#include "files/csv_cells.hpp"
#include "files/npy_header.hpp"
#include "files/ports.hpp"
#include "support/numbers.hpp"

namespace denserun::cli {

class RowWriter {
 public:
  RowWriter(OutputFile file, std::size_t width) : file_(std::move(file)), width_(width) {}
  virtual ~RowWriter() = default;

  virtual void write(const OutputValues& values, std::span<const std::string> kept) = 0;
  /// Writes what had to wait for the last row.
  virtual void finish() {}
  void commit() { file_.commit(); }

 protected:
  static constexpr std::size_t kBufferSize = std::size_t{1} << 16;

  OutputFile file_;
  const std::size_t width_;
};

namespace {

/// One line per row: its kept cells, and then its values, with the shortest digits that read back
/// as the same number.
class CsvWriter final : public RowWriter {
 public:
  CsvWriter(OutputFile file, const TensorSpec& spec, bool uses_labels, bool is_terminal)
      : RowWriter(std::move(file), spec.width()), is_terminal_(is_terminal) {
    if (!uses_labels) return;
    for (const std::string& label : spec.labels) labels_.push_back(cell_of(label));
  }

  void write(const OutputValues& values, std::span<const std::string> kept) override {
    std::string text;
    const auto write_rows = [&](const auto& numbers) {
      const std::size_t rows = numbers.size() / width_;
      for (std::size_t row = 0; row < rows; ++row) {
        for (const std::string& cell : kept.subspan(row * (kept.size() / rows), kept.size() / rows))
          text += cell_of(cell) + ',';
        for (const auto number : std::span(numbers).subspan(row * width_, width_)) {
          append_value(text, number);
          text += ',';
        }
        text.back() = '\n';
        if (text.size() >= kBufferSize) file_.write(std::exchange(text, {}));
      }
    };
    std::visit(write_rows, values);
    file_.write(text);
  }

 private:
  [[nodiscard]] std::string cell_of(std::string_view text) const {
    return is_terminal_ ? printable(as_cell(text)) : as_cell(text);
  }

  static void append_value(std::string& text, float number) { append(text, number); }
  void append_value(std::string& text, std::int64_t number) const {
    if (number < 0 || number >= std::ssize(labels_)) return append(text, number);
    text += labels_[static_cast<std::size_t>(number)];
  }

  const bool is_terminal_;
  std::vector<std::string> labels_;
};

/// The header states the number of rows. Where that is not known at first, the header is written
/// again at the end; or, since a pipe cannot be rewound, the rows wait in a scratch file.
/// They also wait there if they are to be on a later axis.
class NpyWriter final : public RowWriter {
 public:
  NpyWriter(OutputFile file, const TensorSpec& spec, const RowAxes& rows)
      : RowWriter(std::move(file), spec.width()),
        header_{spec.type == ElementType::kInt64 ? "<i8" : "<f4", false, spec.row_shape},
        counts_rows_(!rows.leading),
        slices_(rows.as_in_source ? slices_in_source(spec) : 1),
        row_bytes_(width_ *
                   (spec.type == ElementType::kInt64 ? sizeof(std::int64_t) : sizeof(float))) {
    const Shape leading = rows.leading.value_or(Shape{0});
    const auto axis = static_cast<std::ptrdiff_t>(rows.as_in_source ? spec.source_row_axis : 0);
    header_.shape.insert(header_.shape.begin() + axis, leading.begin(), leading.end());
    if (slices_ > 1 || (counts_rows_ && file_.is_direct())) {
      waiting_.emplace();
    } else {
      file_.write(format_npy_header(header_));
    }
  }

  void write(const OutputValues& values, std::span<const std::string> /*kept*/) override {
    const auto write_numbers = [&](const auto& numbers) {
      const std::string_view bytes(reinterpret_cast<const char*>(numbers.data()),
                                   std::span(numbers).size_bytes());
      waiting_ ? waiting_->write(bytes) : file_.write(bytes);
      if (counts_rows_) header_.shape[0] += numbers.size() / width_;
    };
    std::visit(write_numbers, values);
  }

  void finish() override {
    if (!counts_rows_ && !waiting_) return;
    if (!waiting_) file_.rewind();
    file_.write(format_npy_header(header_));
    if (waiting_) copy_rows(std::move(*waiting_).read_back("a scratch file"));
  }

 private:
  void copy_rows(InputFile rows) {
    std::vector<char> block(round_up(kBufferSize, row_bytes_));
    const std::size_t part = row_bytes_ / slices_;
    for (std::size_t slice = 0; slice < slices_; ++slice) {
      rows.seek(0);
      while (const std::size_t count = rows.read(block)) {
        std::string parts;
        for (std::size_t at = slice * part; at < count; at += row_bytes_)
          parts.append(&block[at], part);
        file_.write(parts);
      }
    }
  }

  NpyHeader header_;
  const bool counts_rows_;
  const std::size_t slices_;
  const std::size_t row_bytes_;
  std::optional<ScratchFile> waiting_;
};

bool has_extension(const std::string& path, std::initializer_list<std::string_view> extensions) {
  return is_one_of(std::filesystem::path(path).extension().string(), extensions);
}

std::unique_ptr<RowWriter> open_writer(const std::string& path, const TensorSpec& spec,
                                       const RowAxes& row_axes, bool uses_labels) {
  if (is_npy_name(path)) return std::make_unique<NpyWriter>(open_output(path), spec, row_axes);
  const bool is_terminal = path == "-" && ::isatty(STDOUT_FILENO) == 1;
  return std::make_unique<CsvWriter>(open_output(path), spec, uses_labels, is_terminal);
}

/// Every sample row has it.
OutputValues constant_value(const Model& model, std::size_t output) {
  const TensorSpec& spec = model.outputs()[output];
  const auto row = std::span(model.samples().expected[output]).first(spec.width());
  if (spec.type == ElementType::kFloat32) return std::vector(row.begin(), row.end());
  std::vector<std::int64_t> integers;
  for (const float value : row) integers.push_back(std::llround(value));
  return integers;
}

}  // namespace

bool is_npy_name(const std::string& path) {
  return path.ends_with(".npy") || has_extension(path, {".npy"});
}

bool is_csv_name(const std::string& path) { return has_extension(path, {"", ".csv", ".txt"}); }

OutputFile open_output(const std::string& path) {
  return path == "-" ? OutputFile::standard_output() : OutputFile(path);
}

void resize_chunk(OutputChunk& chunk, std::size_t rows, const std::vector<TensorSpec>& specs) {
  for (std::size_t i = 0; i < specs.size(); ++i) {
    if (i == chunk.size()) {
      const bool integers = specs[i].type == ElementType::kInt64;
      chunk.push_back(integers ? OutputValues(std::vector<std::int64_t>()) : OutputValues());
    }
    std::visit([&](auto& values) { values.resize(rows * specs[i].width()); }, chunk[i]);
  }
}

std::vector<OutputView> views_of(OutputChunk& chunk) {
  std::vector<OutputView> views;
  for (OutputValues& output : chunk)
    std::visit([&](auto& values) { views.emplace_back(values); }, output);
  return views;
}

OutputFiles::OutputFiles(const std::vector<std::string>& arguments, const Model& model,
                         const RowAxes& row_axes, bool uses_labels) {
  const auto paths = assign_files(arguments, model.outputs(), "output");
  for (std::size_t i = 0; i < paths.size(); ++i) {
    if (!paths[i]) continue;
    const TensorSpec& spec = model.outputs()[i];
    outputs_.push_back(
        {i, open_writer(*paths[i], spec, spec.is_constant ? RowAxes{Shape()} : row_axes,
                        uses_labels)});
    if (spec.is_constant) outputs_.back().constant = constant_value(model, i);
    if (paths[i] == "-") use_standard_output_ = true;
  }
}

OutputFiles::~OutputFiles() = default;

void OutputFiles::write(const OutputChunk& chunk, std::span<const std::string> kept) {
  for (const Output& output : outputs_) {
    if (!output.constant) output.writer->write(chunk[output.index], kept);
  }
}

void OutputFiles::commit() {
  for (const Output& output : outputs_) {
    if (output.constant) output.writer->write(*output.constant, {});
    output.writer->finish();
  }
  for (const Output& output : outputs_) output.writer->commit();
}

}  // namespace denserun::cli

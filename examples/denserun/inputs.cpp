#include "inputs.hpp"

#include <algorithm>

#include "csv.hpp"
#include "npy.hpp"
#include "ports.hpp"

namespace denserun::cli {
namespace {

/// One program may be feeding several pipes, and would block on one that got far behind another.
/// This many values fit in a pipe's buffer, even as text.
constexpr std::size_t kValuesPerStep = 2048;

/// All are opened before any is read, because the writer of named pipes waits for that.
std::vector<InputFile> open_input_files(const std::vector<std::string>& arguments,
                                        const std::vector<TensorSpec>& specs) {
  const auto paths = assign_files(arguments, specs, "input");
  if (std::ranges::count(paths, std::optional<std::string>("-")) > 1) {
    reject("only one input can come from standard input");
  }
  std::vector<InputFile> files;
  for (std::size_t i = 0; i < specs.size(); ++i) {
    if (!paths[i]) reject("input ", quote(specs[i].name), " has no file; give one with -i");
    files.push_back(*paths[i] == "-" ? InputFile::standard_input() : InputFile(*paths[i]));
  }
  return files;
}

}  // namespace

std::unique_ptr<RowReader> open_rows(InputFile file, const TensorSpec& spec,
                                     const CsvOptions& options) {
  const std::string start = file.read_up_to(kNpyMagic.size());
  if (start == kNpyMagic) return std::make_unique<NpyReader>(std::move(file), spec);
  if (start.starts_with("PK\3\4")) {
    reject(file.name(), ": this is a zip archive, such as .npz or .xlsx; give a .npy or CSV file");
  }
  if (start.starts_with("\x1F\x8B")) {
    reject(file.name(), ": this is compressed with gzip; pipe it through zcat into -i -");
  }
  return std::make_unique<CsvReader>(std::move(file), start, spec.width(), options);
}

InputFiles::InputFiles(const std::vector<std::string>& arguments,
                       const std::vector<TensorSpec>& specs, const CsvOptions& options) {
  std::size_t widest = 1;
  for (InputFile& file : open_input_files(arguments, specs)) {
    const TensorSpec& spec = specs[inputs_.size()];
    Input input{file.name(), spec.width(), nullptr};
    input.reader = open_rows(std::move(file), spec, options);
    for (const Input& earlier : inputs_) require_same_axes(input, earlier);
    widest = std::max(widest, input.width);
    inputs_.push_back(std::move(input));
  }
  rows_per_step_ = std::max<std::size_t>(1, kValuesPerStep / widest);
}

void InputFiles::require_same_axes(const Input& input, const Input& other) {
  const std::optional<Shape> axes = input.reader->leading_axes();
  const std::optional<Shape> others = other.reader->leading_axes();
  if (!axes || !others) return;
  if (product(*axes) != product(*others)) {
    reject(input.name, ": it has ", count_of(product(*axes), "row"), ", but ", other.name, " has ",
           product(*others));
  }
  if (axes::conflict(*axes, *others)) {
    reject(input.name, ": its rows are laid out as ", describe(*axes), ", but those of ",
           other.name, " as ", describe(*others));
  }
}

void InputFiles::read(std::size_t rows, InputChunk& chunk) {
  chunk.values.resize(inputs_.size());
  for (std::vector<float>& values : chunk.values) values.clear();
  for (chunk.rows = 0; chunk.rows < rows;) {
    const std::size_t wanted = std::min(rows - chunk.rows, rows_per_step_);
    const std::size_t count = read_step(wanted, chunk);
    chunk.rows += count;
    if (count < wanted) break;
  }
}

std::size_t InputFiles::read_step(std::size_t rows, InputChunk& chunk) {
  const std::size_t count = inputs_[0].reader->read(rows, chunk.values[0]);
  const auto length = [&](std::size_t read) {
    return read < rows ? count_of(rows_read_ + read, "row") : "more rows";
  };
  for (std::size_t i = 1; i < inputs_.size(); ++i) {
    const std::size_t other = inputs_[i].reader->read(rows, chunk.values[i]);
    if (other == count) continue;
    reject(inputs_[i].name, ": it has ", length(other), ", but ", inputs_[0].name, " has ",
           length(count));
  }
  rows_read_ += count;
  return count;
}

std::optional<Shape> InputFiles::leading_axes() const { return inputs_[0].reader->leading_axes(); }

std::optional<double> InputFiles::fraction_read() const {
  for (const Input& input : inputs_) {
    if (const std::optional<double> fraction = input.reader->fraction_read()) return fraction;
  }
  return std::nullopt;
}

std::vector<std::string> InputFiles::take_notes() {
  std::vector<std::string> notes;
  for (const Input& input : inputs_) {
    for (const std::string& note : input.reader->take_notes()) {
      notes.push_back(cat(input.name, ": ", note));
    }
  }
  return notes;
}

}  // namespace denserun::cli

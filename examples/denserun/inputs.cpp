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

/// A file, and what its rows are to hold.
struct Source {
  InputFile file;
  TensorSpec spec;
};

/// A model whose several inputs have one value each has an input for each column.
std::vector<TensorSpec> with_implied_columns(std::vector<TensorSpec> specs) {
  const auto is_column = [](const TensorSpec& spec) {
    return spec.width() == 1 && spec.columns.empty();
  };
  if (specs.size() == 1 || !std::ranges::all_of(specs, is_column)) return specs;
  for (TensorSpec& spec : specs) spec.columns = {spec.name};
  return specs;
}

TensorSpec side_by_side(const std::vector<TensorSpec>& specs) {
  TensorSpec all{"all the inputs"};
  for (const TensorSpec& spec : specs)
    all.columns.insert(all.columns.end(), spec.columns.begin(), spec.columns.end());
  all.row_shape = {all.columns.size()};
  return all;
}

InputFile open_input(const std::string& path) {
  return path == "-" ? InputFile::standard_input() : InputFile(path);
}

/// All are opened before any is read, because the writer of named pipes waits for that.
std::vector<Source> open_sources(const std::vector<std::string>& arguments,
                                 const std::vector<TensorSpec>& specs) {
  const auto paths = assign_files(arguments, specs, "input");
  if (std::ranges::count(paths, std::optional<std::string>("-")) > 1) {
    reject("only one input can come from standard input");
  }
  std::vector<Source> sources;
  const std::vector<TensorSpec> named = with_implied_columns(specs);
  if (specs.size() > 1 && arguments.size() == 1 && paths[0] == arguments[0] &&
      !named[0].columns.empty()) {
    sources.push_back({open_input(arguments[0]), side_by_side(named)});
    return sources;
  }
  for (std::size_t i = 0; i < specs.size(); ++i) {
    if (!paths[i]) reject("input ", quote(specs[i].name), " has no file; give one with -i");
    sources.push_back({open_input(*paths[i]), named[i]});
  }
  return sources;
}

}  // namespace

std::unique_ptr<RowReader> open_rows(InputFile file, const TensorSpec& spec,
                                     const CsvOptions& options) {
  const std::string start = file.read_up_to(kNpyMagic.size());
  if (start == kNpyMagic) {
    if (!options.keep.empty()) reject(file.name(), ": a .npy file names no columns, for --keep");
    return std::make_unique<NpyReader>(std::move(file), spec);
  }
  if (start.starts_with("PK\3\4")) {
    reject(file.name(), ": this is a zip archive, such as .npz or .xlsx; give a .npy or CSV file");
  }
  if (start.starts_with("\x1F\x8B")) {
    reject(file.name(), ": this is compressed with gzip; pipe it through zcat into -i -");
  }
  return std::make_unique<CsvReader>(std::move(file), start, spec, options);
}

InputFiles::InputFiles(const std::vector<std::string>& arguments,
                       const std::vector<TensorSpec>& specs, CsvOptions options) {
  for (const TensorSpec& spec : specs) widths_.push_back(spec.width());
  std::size_t widest = 1;
  for (Source& source : open_sources(arguments, specs)) {
    Input input{source.file.name(), nullptr};
    input.reader = open_rows(std::move(source.file), source.spec, options);
    options.keep.clear();
    for (const Input& earlier : inputs_) require_same_axes(input, earlier);
    widest = std::max(widest, source.spec.width());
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
  chunk.values.resize(widths_.size());
  for (std::vector<float>& values : chunk.values) values.clear();
  for (chunk.rows = 0; chunk.rows < rows;) {
    const std::size_t wanted = std::min(rows - chunk.rows, rows_per_step_);
    const std::size_t count = read_step(wanted, chunk);
    chunk.rows += count;
    if (count < wanted) break;
  }
  chunk.kept = inputs_[0].reader->take_kept();
  if (inputs_.size() < widths_.size()) deal_out(chunk);
}

/// Gives each input its own columns of the rows that one file has put in the first.
void InputFiles::deal_out(InputChunk& chunk) const {
  const std::vector<float> rows = std::exchange(chunk.values[0], {});
  for (std::span rest(rows); !rest.empty();) {
    for (std::size_t i = 0; i < widths_.size(); ++i) {
      std::ranges::copy(rest.first(widths_[i]), std::back_inserter(chunk.values[i]));
      rest = rest.subspan(widths_[i]);
    }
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

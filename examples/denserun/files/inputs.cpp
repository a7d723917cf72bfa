#include "files/inputs.hpp"

#include <algorithm>

#include "files/csv.hpp"
#include "files/npy.hpp"
#include "files/ports.hpp"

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
  for (const TensorSpec& spec : specs) {
    all.columns.insert(all.columns.end(), spec.columns.begin(), spec.columns.end());
    all.exact_type = std::max(all.exact_type, spec.exact_type);
  }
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

InputValues as_given(std::vector<float> values, const TensorSpec& /*spec*/,
                     const std::string& /*file*/) {
  return values;
}

InputValues as_given(const std::vector<WideNumber>& numbers, const TensorSpec& spec,
                     const std::string& file) try {
  return as_input(numbers, spec);
} catch (const Error& error) {
  reject(file, ": ", error.what());
}

}  // namespace

std::vector<InputView> InputChunk::views() const {
  std::vector<InputView> views;
  for (const InputValues& input : values)
    std::visit([&](const auto& numbers) { views.emplace_back(numbers); }, input);
  return views;
}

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
                       const std::vector<TensorSpec>& specs, CsvOptions options)
    : specs_(specs) {
  std::size_t widest = 1;
  std::vector<Source> sources = open_sources(arguments, specs);
  const auto has_own_rows = [](const Source& source) { return !source.spec.broadcasts; };
  const auto keeper = std::ranges::find_if(sources, has_own_rows);
  const std::vector<std::string> keep = std::exchange(options.keep, {});
  for (Source& source : sources) {
    options.keep = &source == std::to_address(keeper) ? keep : std::vector<std::string>();
    Input input{source.file.name(), nullptr, source.spec.width(), {}, source.spec.broadcasts};
    if (source.spec.exact_type != ElementType::kFloat32) input.values = std::vector<WideNumber>();
    input.reader = open_rows(std::move(source.file), source.spec, options);
    for (const Input& earlier : inputs_) require_same_axes(input, earlier);
    widest = std::max(widest, source.spec.width());
    inputs_.push_back(std::move(input));
  }
  require_one_order();
  rows_per_step_ = std::max<std::size_t>(2, kValuesPerStep / widest);
}

void InputFiles::require_same_axes(const Input& input, const Input& other) {
  const std::optional<Shape> axes = input.reader->leading_axes();
  const std::optional<Shape> others = other.reader->leading_axes();
  if (!axes || !others) return;
  if ((input.may_broadcast && product(*axes) == 1) ||
      (other.may_broadcast && product(*others) == 1))
    return;
  if (product(*axes) != product(*others)) {
    reject(input.name, ": it has ", count_of(product(*axes), "row"), ", but ", other.name, " has ",
           product(*others));
  }
  if (axes::conflict(*axes, *others)) {
    reject(input.name, ": its rows are laid out as ", describe(*axes), ", but those of ",
           other.name, " as ", describe(*others));
  }
}

/// A shape may fit both orders, so a mixture of them is more likely to be misread than meant.
void InputFiles::require_one_order() const {
  const Input* first = nullptr;
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    if (slices_in_source(specs_[i]) == 1) continue;
    if (first == nullptr) first = &inputs_[i];
    if (first->reader->has_rows_later() == inputs_[i].reader->has_rows_later()) continue;
    reject(inputs_[i].name, ": of this and ", first->name,
           ", one seems to have its rows first and the other not; give both in the order of the "
           "model's source");
  }
}

std::size_t InputFiles::Input::read(std::size_t rows) {
  return std::visit([&](auto& numbers) { return reader->read(rows, numbers); }, values);
}

const InputFiles::Input& InputFiles::leader() const {
  return *std::ranges::find(inputs_, false, &Input::broadcasts);
}

void InputFiles::read(std::size_t rows, InputChunk& chunk) {
  for (Input& input : inputs_) {
    if (!input.broadcasts) std::visit([](auto& values) { values.clear(); }, input.values);
  }
  for (chunk.rows = 0; chunk.rows < rows;) {
    const std::size_t wanted = std::min(rows - chunk.rows, rows_per_step_);
    const std::size_t count = read_step(wanted);
    chunk.rows += count;
    if (count < wanted) break;
  }
  chunk.kept.clear();
  for (const Input& input : inputs_) {
    if (chunk.kept.empty()) chunk.kept = input.reader->take_kept();
  }
  chunk.values.clear();
  if (inputs_.size() < specs_.size()) return deal_out(chunk);
  for (std::size_t i = 0; i < specs_.size(); ++i) {
    const auto give = [&](const auto& values) {
      return as_given(values, specs_[i], inputs_[i].name);
    };
    chunk.values.push_back(std::visit(give, inputs_[i].values));
  }
}

/// Gives each input its own columns of the rows of the one file.
void InputFiles::deal_out(InputChunk& chunk) const {
  const Input& file = inputs_[0];
  std::size_t first = 0;
  for (const TensorSpec& spec : specs_) {
    const auto pick = [&]<class Value>(const std::vector<Value>& all) {
      std::vector<Value> own;
      for (std::size_t at = first; at < all.size(); at += file.width)
        std::copy_n(&all[at], spec.width(), std::back_inserter(own));
      return as_given(std::move(own), spec, file.name);
    };
    chunk.values.push_back(std::visit(pick, file.values));
    first += spec.width();
  }
}

/// An input that may broadcast is known to do so once it ends after one row, and another does not.
std::size_t InputFiles::read_step(std::size_t rows) {
  std::vector<std::size_t> counts;
  counts.reserve(inputs_.size());
  for (Input& input : inputs_) counts.push_back(input.broadcasts ? 0 : input.read(rows));
  const std::size_t most = std::ranges::max(counts);
  const auto length = [&](std::size_t read) {
    return read < rows ? count_of(rows_read_ + read, "row") : "more rows";
  };
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    Input& input = inputs_[i];
    if (input.may_broadcast && rows_read_ == 0 && counts[i] == 1 && most > 1)
      input.broadcasts = true;
    if (input.broadcasts) continue;
    const std::size_t count = counts[static_cast<std::size_t>(&leader() - inputs_.data())];
    if (counts[i] == count) continue;
    reject(input.name, ": it has ", length(counts[i]), ", but ", leader().name, " has ",
           length(count));
  }
  rows_read_ += most;
  return most;
}

RowAxes InputFiles::row_axes() const {
  RowAxes axes{leader().reader->leading_axes()};
  axes.as_in_source = axes.leading && axes.leading->size() == 1;
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    if (specs_[i].source_row_axis > 0 && !inputs_[i].reader->has_rows_later())
      axes.as_in_source = false;
  }
  return axes;
}

std::optional<double> InputFiles::fraction_read() const {
  for (const Input& input : inputs_) {
    if (input.broadcasts) continue;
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

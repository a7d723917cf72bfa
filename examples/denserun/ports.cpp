#include "ports.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

#include "csv.hpp"
#include "npy.hpp"

namespace denserun::cli {
namespace {

std::size_t product(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::size_t{1}, std::multiplies());
}

std::string list_names(const std::vector<TensorSpec>& specs) {
  std::vector<std::string> names;
  names.reserve(specs.size());
  for (const TensorSpec& spec : specs) names.push_back(quote(spec.name));
  return join(names, ", ");
}

InputArray read_array(InputFile& file, std::size_t width) {
  std::string text = file.read_up_to(kNpyMagic.size());
  if (text == kNpyMagic) return read_npy(file);
  if (text.starts_with("PK\3\4"))
    reject(file.name(), ": this is a zip archive, such as .npz or .xlsx; give a .npy or CSV file");
  text += file.read_up_to(std::numeric_limits<std::size_t>::max());
  return read_csv(text, file.name(), width);
}

/// The array's last axes must be the row's shape, or that as one flat axis, or that without its
/// axes of size one.
Shape leading_axes(Shape shape, const TensorSpec& spec, const std::string& file) {
  // A CSV file of single values is a column, and its rows should not gain an axis from that.
  if (spec.row_shape.empty() && shape.size() == 2 && shape[1] == 1) shape.pop_back();
  Shape squeezed = spec.row_shape;
  std::erase(squeezed, 1);
  for (const Shape& row : {spec.row_shape, Shape{spec.width()}, squeezed}) {
    // For rows of one value, only a plain list is taken to lack the row's axis.
    if (row.empty() && !spec.row_shape.empty() && shape.size() > 1) break;
    if (shape.size() >= row.size() && std::equal(row.rbegin(), row.rend(), shape.rbegin())) {
      shape.resize(shape.size() - row.size());
      return shape;
    }
  }
  reject(file, ": the array has shape ", describe(shape), ", but the rows of input ",
         quote(spec.name), " have shape ", describe(spec.row_shape));
}

}  // namespace

std::vector<std::optional<std::string>> assign_files(const std::vector<std::string>& arguments,
                                                     const std::vector<TensorSpec>& specs,
                                                     std::string_view kind) {
  std::vector<std::optional<std::string>> files(specs.size());
  std::vector<std::string> unnamed;
  for (const std::string& argument : arguments) {
    const auto spec = std::ranges::find_if(
        specs, [&](const TensorSpec& each) { return argument.starts_with(each.name + '='); });
    if (spec != specs.end()) {
      std::optional<std::string>& file = files[static_cast<std::size_t>(spec - specs.begin())];
      if (file) reject(kind, ' ', quote(spec->name), " is given twice");
      file = argument.substr(spec->name.size() + 1);
    } else if (const std::size_t equals = argument.find('='); equals < argument.find('/')) {
      reject("the model has no ", kind, " named ", quote(argument.substr(0, equals)), ", only ",
             list_names(specs), "; for a file with '=' in its name, write ./", printable(argument));
    } else {
      unnamed.push_back(argument);
    }
  }
  for (const std::string& argument : unnamed) {
    const auto free = std::ranges::find_if(files, [](const auto& file) { return !file; });
    if (free == files.end()) {
      reject(count_of(arguments.size(), kind), " given, but the model has only ",
             list_names(specs));
    }
    *free = argument;
  }
  return files;
}

InputRows read_inputs(const std::vector<std::string>& arguments,
                      const std::vector<TensorSpec>& specs) {
  const auto files = assign_files(arguments, specs, "input");
  if (std::ranges::count(files, std::optional<std::string>("-")) > 1) {
    reject("only one input can come from standard input");
  }
  InputRows rows;
  for (std::size_t i = 0; i < specs.size(); ++i) {
    if (!files[i]) reject("input ", quote(specs[i].name), " has no file; give one with -i");
    InputFile file = *files[i] == "-" ? InputFile::standard_input() : InputFile(*files[i]);
    InputArray array = read_array(file, specs[i].width());
    const Shape leading = leading_axes(array.shape, specs[i], file.name());
    if (i == 0) rows.leading = leading;
    if (product(leading) != product(rows.leading)) {
      reject(file.name(), ": it has ", count_of(product(leading), "row"), ", but ",
             printable(*files[0]), " has ", product(rows.leading));
    }
    if (leading.size() > 1 && rows.leading.size() > 1 && leading != rows.leading) {
      reject(file.name(), ": its rows are laid out as ", describe(leading), ", but those of ",
             printable(*files[0]), " as ", describe(rows.leading));
    }
    rows.values.push_back(std::move(array.values));
  }
  return rows;
}

OutputFile open_output(const std::string& path) {
  return path == "-" ? OutputFile::standard_output() : OutputFile(path);
}

Destination::Destination(std::size_t output, const std::string& path)
    : output_(output),
      npy_(path.ends_with(".npy") || path.ends_with(".NPY")),
      file_(open_output(path)) {}

void Destination::write(const std::vector<OutputArray>& outputs) {
  (npy_ ? write_npy : write_csv)(outputs[output_], file_);
}

std::vector<Destination> open_destinations(const std::vector<std::string>& arguments,
                                           const std::vector<TensorSpec>& specs) {
  const auto files = assign_files(arguments, specs, "output");
  std::vector<Destination> destinations;
  for (std::size_t i = 0; i < files.size(); ++i) {
    if (files[i]) destinations.emplace_back(i, *files[i]);
  }
  return destinations;
}

std::vector<OutputArray> make_outputs(const Shape& leading, const std::vector<TensorSpec>& specs) {
  std::vector<OutputArray> outputs;
  for (const TensorSpec& spec : specs) {
    OutputArray& output = outputs.emplace_back(OutputArray{leading, spec.width(), {}});
    output.shape.insert(output.shape.end(), spec.row_shape.begin(), spec.row_shape.end());
    if (spec.type == ElementType::kInt64) output.values = std::vector<std::int64_t>();
    std::visit([&](auto& values) { values.resize(product(output.shape)); }, output.values);
  }
  return outputs;
}

}  // namespace denserun::cli

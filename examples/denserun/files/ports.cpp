#include "files/ports.hpp"

#include <algorithm>

#include "files/array.hpp"

namespace denserun::cli {
namespace {

std::string list_names(const std::vector<TensorSpec>& specs) {
  std::vector<std::string> names(specs.size());
  std::ranges::transform(specs, names.begin(), &TensorSpec::name);
  return quote_all(names);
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

}  // namespace denserun::cli

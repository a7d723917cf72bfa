#include "arguments.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "support/text.hpp"

namespace denserun::cli {
namespace {

/// The Python package's launcher passes on where that Python keeps its packages.
std::vector<std::filesystem::path> package_dirs_from_environment() {
  const char* variable = std::getenv("DENSERUN_PACKAGE_DIRS");
  std::vector<std::filesystem::path> folders;
  for (std::string_view rest = variable == nullptr ? "" : variable; !rest.empty();) {
    folders.emplace_back(take_until(rest, ':'));
  }
  return folders;
}

}  // namespace

Policy PolicyArguments::load() const {
  Policy policy;
  policy.set_package_dirs(package_dirs_from_environment());
  for (const std::string& file : files) policy.add_file(file);
  for (const std::string& assignment : assignments) policy.set(assignment);
  return policy;
}

Model ModelArguments::load() const {
  Model model = Model::load(file, options);
  std::ranges::for_each(model.notes(), say);
  return model;
}

std::string ModelArguments::session_name() const { return std::filesystem::path(file).stem(); }

void say(const std::string& message) {
  static_cast<void>(std::fputs(cat("denserun: ", message, '\n').c_str(), stderr));
}

}  // namespace denserun::cli

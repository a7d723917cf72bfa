#include "arguments.hpp"

#include <algorithm>
#include <cstdio>

#include "support/text.hpp"

namespace denserun::cli {

Policy PolicyArguments::load() const {
  Policy policy;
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

#include "cuda/options.hpp"

#include "support/text.hpp"

namespace denserun {

std::vector<std::string> to_arguments(const CudaOptions& options) {
  std::vector<std::string> arguments{cat(options.device), cat(options.memory_limit),
                                     options.refuse_old_library ? "1" : "0"};
  arguments.insert(arguments.end(), options.library_dirs.begin(), options.library_dirs.end());
  return arguments;
}

CudaOptions from_arguments(const std::vector<std::string>& arguments) {
  return {std::stoi(arguments.at(0)),
          std::stoull(arguments.at(1)),
          arguments.at(2) == "1",
          {arguments.begin() + 3, arguments.end()}};
}

}  // namespace denserun

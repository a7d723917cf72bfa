#include "cuda/options.hpp"

#include "support/text.hpp"

namespace denserun {

std::vector<std::string> to_arguments(const CudaOptions& options) {
  std::vector<std::string> arguments{cat(options.device),
                                     cat(options.memory_limit),
                                     options.refuse_unfit_library ? "1" : "0",
                                     options.cublas_folder,
                                     cat(options.identify_major),
                                     options.drill ? cat(static_cast<int>(*options.drill)) : ""};
  arguments.insert(arguments.end(), options.library_dirs.begin(), options.library_dirs.end());
  return arguments;
}

CudaOptions from_arguments(const std::vector<std::string>& arguments) {
  CudaOptions options{std::stoi(arguments.at(0)),
                      std::stoull(arguments.at(1)),
                      arguments.at(2) == "1",
                      {},
                      arguments.at(3),
                      std::stoi(arguments.at(4)),
                      std::nullopt};
  if (!arguments.at(5).empty()) options.drill = static_cast<Failure>(std::stoi(arguments[5]));
  options.library_dirs.assign(arguments.begin() + 6, arguments.end());
  return options;
}

}  // namespace denserun

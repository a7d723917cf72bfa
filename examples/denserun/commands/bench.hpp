#pragma once

#include <optional>

#include "arguments.hpp"
#include "files/read_options.hpp"

namespace denserun::cli {

struct BenchArguments {
  std::vector<std::string> inputs;  ///< Without any, the rows are random.
  ReadOptions reading;
  std::optional<std::size_t> rows;  ///< In each call.
  double seconds = 1;
};

/// `denserun bench`: times Session::run. See run_model for `cuda_may_be_stuck`.
void run_bench(const ModelArguments& model_arguments, const PolicyArguments& policy,
               const BenchArguments& arguments, bool as_json, bool& cuda_may_be_stuck);

}  // namespace denserun::cli

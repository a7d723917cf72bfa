#pragma once

#include "arguments.hpp"

namespace denserun::cli {

struct BenchArguments {
  std::size_t rows = 1;
  double seconds = 1;
};

/// `denserun bench`: times Session::run on random rows. See run_model for `cuda_may_be_stuck`.
void run_bench(const ModelArguments& model_arguments, const PolicyArguments& policy,
               BenchArguments arguments, bool as_json, bool& cuda_may_be_stuck);

}  // namespace denserun::cli

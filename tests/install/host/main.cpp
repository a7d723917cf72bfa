// Runs a model's samples under a compiled-in policy that needs the GPU and the worker.
#include <denserun/denserun.hpp>
#include <iostream>

#include "kHostPolicy.h"

int main(int /*argc*/, char** argv) {
  const denserun::Runtime runtime(denserun::Policy().add_text(kHostPolicy, "host.toml"));
  const denserun::Model model = denserun::Model::load(argv[1]);
  const denserun::Samples& samples = model.samples();
  std::vector<float> scores(samples.expected[0].size());
  const denserun::Outcome outcome = runtime.open(model).run(samples.inputs[0], scores);
  for (std::size_t i = 0; i < scores.size(); ++i) {
    if (!samples.accepts(0, i, scores[i])) return 1;
  }
  std::cout << kHostPolicy;
  return outcome.gpu_rows == samples.rows && runtime.health().gpu.isolation == "process" ? 0 : 1;
}

// Session::run on a real GPU, copies included, beside the CPU path of the same machine.

#include <cstdio>
#include <cstdlib>

#include "workloads.hpp"

namespace denserun::bench {
namespace {

void run() {
  const Runtime gpu(Policy().set("gpu.mode=require"));
  const Runtime cpu(Policy().set("gpu.mode=off"));
  std::printf("%-16s %12s %12s\n", "workload", "GPU (us)", "CPU (us)");
  for (const auto& [name, rows] : standard_workloads()) {
    const Workload workload(name, rows);
    const Session on_gpu = gpu.open(workload.model(), {name, rows});
    const Session on_cpu = cpu.open(workload.model(), {name, rows});
    Floats from_gpu = workload.blank_output();
    Floats from_cpu = workload.blank_output();
    const std::vector<double> times = race({[&] { on_gpu.run(workload.input, from_gpu); },
                                            [&] { on_cpu.run(workload.input, from_cpu); }});
    require_agreement(from_gpu, from_cpu);
    std::printf("%-16s %12.2f %12.2f\n", workload.title.c_str(), times[0], times[1]);
  }
  std::printf("%s", gpu.health().to_json().c_str());
}

}  // namespace
}  // namespace denserun::bench

int main() try {
  if (std::getenv("CUDASIM_BOX") != nullptr)
    throw std::runtime_error("the simulator has no speed to measure");
  denserun::bench::run();
} catch (const std::exception& error) {
  static_cast<void>(std::fprintf(stderr, "gpu_bench: %s\n", error.what()));
  return 1;
}

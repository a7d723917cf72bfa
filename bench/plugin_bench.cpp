// ONNX Runtime with and without denserun's plugin, on the CPU with one thread. It prints Markdown.

#include <cstdio>

#include "contender.hpp"

int main() {
  using namespace denserun::bench;
  std::puts(
      "| Workload | With the plugin (µs) | ONNX Runtime alone | Times as fast "
      "|\n|---|---|---|---|");
  for (const auto& [name, rows] : standard_workloads()) {
    const Workload workload(name, rows);
    Floats ours = workload.blank_output();
    Floats theirs = ours;
    const std::vector<double> times =
        race({onnx_runtime_with_plugin(workload, ours), onnx_runtime(workload, theirs)});
    require_agreement(ours, theirs);
    std::printf("| %s | %.1f | %.1f | %.2f |\n", workload.title.c_str(), times[0], times[1],
                times[1] / times[0]);
  }
}

// Session::run on a real GPU, copies included, beside a plain cuBLAS loop and the CPU path. The
// simulator has no speed to measure, so there it only checks that they agree.

#include <cstdio>
#include <cstdlib>

#include "cuda/api.hpp"
#include "plain_cublas.hpp"
#include "support/text.hpp"

namespace denserun::bench {
namespace {

void compare(const Runtime& gpu, const Workload& workload, bool timed) {
  const Session on_gpu = gpu.open(workload.model(), {workload.title, workload.rows});
  const Session on_cpu = cpu_runtime("cpu.threads=1").open(workload.model());
  std::vector<Floats> outputs(3, workload.blank_output());
  const std::vector<Contender> contenders{[&] { on_gpu.run(workload.input, outputs[0]); },
                                          plain_cublas(workload, outputs[1]),
                                          [&] { on_cpu.run(workload.input, outputs[2]); }};
  for (const Contender& contender : contenders) contender();
  require_agreement(outputs[0], outputs[2]);
  require_agreement(outputs[1], outputs[2]);
  if (!timed) return;
  const std::vector<double> times = race(contenders);
  std::printf("| %s | %.1f | %.1f | %.2f | %.1f |\n", workload.title.c_str(), times[0], times[1],
              times[1] / times[0], times[2]);
}

void run() {
  const Runtime gpu(Policy().set("gpu.mode=require"));
  if (std::getenv("CUDASIM_BOX") != nullptr) {
    compare(gpu, Workload("mnist", 8), false);
    std::puts("The contenders agree. This GPU is simulated, so nothing was timed.");
    return;
  }
  std::puts(
      "| Workload | denserun (µs) | Plain cuBLAS | Speed-up | denserun's CPU path "
      "|\n|---|---|---|---|---|");
  for (const auto& [name, rows] : standard_workloads()) compare(gpu, Workload(name, rows), true);
  std::printf("\n%s", gpu.health().to_json().c_str());
}

int fail(const std::string& reason) {
  static_cast<void>(std::fprintf(stderr, "gpu_bench: %s\n", reason.c_str()));
  return 1;
}

}  // namespace
}  // namespace denserun::bench

int main() try { denserun::bench::run(); } catch (const denserun::cuda::StepFailed& failed) {
  return denserun::bench::fail(denserun::cat("in the plain loop, ", name_of(failed.fault.call),
                                             " gave ", failed.fault.status));
} catch (const std::exception& error) {
  return denserun::bench::fail(error.what());
}

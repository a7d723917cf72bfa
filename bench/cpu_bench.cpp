// denserun's CPU path, through Session::run, beside ONNX Runtime, OpenVINO, plain Eigen and the
// machine's own limits. It prints Markdown. Arguments keep only the workloads whose titles have
// them.

#include <cmath>
#include <cstdio>
#include <deque>

#include "contender.hpp"
#include "machine.hpp"

namespace denserun::bench {
namespace {

Contender denserun_with(const char* setting, const Workload& workload, Floats& output) {
  const auto session = std::make_shared<Session>(cpu_runtime(setting).open(workload.model()));
  return [session, &workload, &output] { session->run(workload.input, output); };
}

Contender fastest_kernels(const Workload& workload, Floats& output) {
  return denserun_with("cpu.instruction_set=auto", workload, output);
}

Contender avx2_kernels(const Workload& workload, Floats& output) {
  return denserun_with("cpu.instruction_set=avx2", workload, output);
}

/// Microseconds for one call, or NaN for a contender that this build lacks.
struct Times {
  double denserun, onnx_runtime, open_vino, eigen, denserun_avx2, eigen_avx2, arithmetic, reading;

  [[nodiscard]] double speed_up() const { return std::fmin(onnx_runtime, open_vino) / denserun; }
};

Times measure(const Workload& workload) {
  std::deque<Floats> outputs;
  std::vector<Contender> contenders;
  for (const auto make :
       {fastest_kernels, onnx_runtime, open_vino, native_eigen, avx2_kernels, avx2_eigen}) {
    contenders.push_back(make(workload, outputs.emplace_back(workload.blank_output())));
  }
  const Floats touched(workload.input.size() + workload.weights() + outputs[0].size(), 1);
  contenders.push_back(multiply_adds(workload.rows * workload.weights()));
  contenders.push_back(read_through(touched));

  const std::vector<double> times = race(contenders);
  for (std::size_t i = 1; i < outputs.size(); ++i) {
    if (contenders[i]) require_agreement(outputs[i], outputs[0]);
  }
  return {times[0], times[1], times[2], times[3], times[4], times[5], times[6], times[7]};
}

void print_row(const Workload& workload, const Times& times) {
  const auto flops = static_cast<double>(2 * workload.rows * workload.weights());
  std::printf("| %s | %.2f | %.2f | %.2f | %.2f | %.2f | %.2f | %.0f%% of %.0f | %.2f |\n",
              workload.title.c_str(), times.denserun, times.onnx_runtime, times.open_vino,
              times.eigen, times.speed_up(), times.eigen_avx2 / times.denserun_avx2,
              100 * times.arithmetic / times.denserun, flops / times.arithmetic / 1000,
              times.reading);
  static_cast<void>(std::fflush(stdout));
}

void run(const std::vector<std::string>& filters) {
  std::puts(
      "| Workload | denserun (µs) | ONNX Runtime | OpenVINO | Plain Eigen | Against the faster "
      "peer "
      "| AVX2 against Eigen's | Of the FMA peak (GFLOP/s) | Reading its bytes (µs) |\n"
      "|---|---|---|---|---|---|---|---|---|");
  double log_sum = 0;
  int count = 0;
  for (const auto& [name, rows] : standard_workloads()) {
    const auto in_title = [title = title_of(name, rows)](const std::string& part) {
      return title.find(part) != std::string::npos;
    };
    if (!filters.empty() && std::ranges::none_of(filters, in_title)) continue;
    const Workload workload(name, rows);
    const Times times = measure(workload);
    print_row(workload, times);
    log_sum += std::log(times.speed_up());
    ++count;
  }
  std::printf("\nGeometric mean against the faster peer: %.2f\n", std::exp(log_sum / count));
}

}  // namespace
}  // namespace denserun::bench

int main(int argc, char** argv) { denserun::bench::run({argv + 1, argv + argc}); }

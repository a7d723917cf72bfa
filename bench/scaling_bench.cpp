// What a second thread, a second caller and denormal inputs do to the CPU path. It prints Markdown.

#include <cstdio>
#include <limits>
#include <thread>

#include "machine.hpp"

namespace denserun::bench {
namespace {

/// Runs both at once, `repeats` times over, so that starting a thread counts for little.
Contender together(const Contender& first, const Contender& second, int repeats) {
  return [=] {
    const auto repeat = [repeats](const Contender& contender) {
      for (int i = 0; i < repeats; ++i) contender();
    };
    const std::jthread other(repeat, second);
    repeat(first);
  };
}

void measure(const Workload& workload) {
  const Session one = cpu_runtime("cpu.threads=1").open(workload.model());
  const Session two = cpu_runtime("cpu.threads=2").open(workload.model());
  std::vector<Floats> outputs(3, workload.blank_output());
  const auto call = [&](const Session& session, const Floats& input,
                        std::size_t output) -> Contender {
    return [&, output] { session.run(input, outputs[output]); };
  };
  const Floats denormals(workload.input.size(), std::numeric_limits<float>::min() / 4);
  const Contender alone = call(one, workload.input, 0);
  const Contender arithmetic = multiply_adds(100'000'000);
  const int repeats = 1 + static_cast<int>(10'000 / microseconds_of(alone));

  const std::vector<double> times = race(
      {alone, call(two, workload.input, 1), together(alone, call(one, workload.input, 2), repeats),
       arithmetic, together(arithmetic, arithmetic, 2), call(one, denormals, 2)});
  require_agreement(outputs[0], outputs[1]);
  std::printf("| %s | %.2f | %.2f | %.2f | %.2f |\n", workload.title.c_str(), times[0] / times[1],
              2 * repeats * times[0] / times[2], 4 * times[3] / times[4], times[5] / times[0]);
}

}  // namespace
}  // namespace denserun::bench

int main() {
  using namespace denserun::bench;
  std::puts(
      "| Workload | Two threads | Two callers | Bare arithmetic on two | Time on denormals "
      "|\n|---|---|---|---|---|");
  for (const auto& [name, rows] : standard_workloads()) {
    if (rows >= 256) measure(Workload(name, rows));
  }
  for (const auto& [name, rows] : {std::pair("mnist", 1), {"mnist", 8}, {"wide", 1}})
    measure(Workload(name, rows));
}

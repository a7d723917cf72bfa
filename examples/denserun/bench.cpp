#include "bench.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <nlohmann/json.hpp>
#include <optional>
#include <random>

#include "denserun/runtime.hpp"
#include "outputs.hpp"
#include "stuck_cuda.hpp"
#include "support/scope_exit.hpp"

namespace denserun::cli {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t kFewestCalls = 5;
/// Bounds the memory that the timings take.
constexpr std::size_t kMostCalls = 10'000'000;

struct Timings {
  std::vector<float> microseconds;  ///< Of each call, ascending.
  std::size_t gpu_rows = 0;
  std::size_t cpu_rows = 0;

  /// To the nanosecond.
  [[nodiscard]] double percentile(std::size_t percent) const {
    return std::round(double{microseconds[(microseconds.size() - 1) * percent / 100]} * 1000) /
           1000;
  }
};

std::vector<std::vector<float>> random_inputs(const Model& model, std::size_t rows) {
  std::minstd_rand random(1);
  std::uniform_real_distribution<float> uniform(-1, 1);
  std::vector<std::vector<float>> inputs;
  for (const TensorSpec& spec : model.inputs()) {
    std::ranges::generate(inputs.emplace_back(rows * spec.width()),
                          [&] { return uniform(random); });
  }
  return inputs;
}

/// Each time includes one reading of the clock.
Timings time_calls(const Session& session, Inputs inputs, Outputs outputs, double seconds) {
  session.run(inputs, outputs);
  Timings timings;
  const auto end = Clock::now() + std::chrono::duration<double>(seconds);
  for (bool more = true; more;) {
    const Clock::time_point start = Clock::now();
    const Outcome outcome = session.run(inputs, outputs);
    const Clock::time_point stop = Clock::now();
    timings.microseconds.push_back(std::chrono::duration<float, std::micro>(stop - start).count());
    timings.gpu_rows += outcome.gpu_rows;
    timings.cpu_rows += outcome.cpu_rows;
    const std::size_t calls = timings.microseconds.size();
    more = calls < kFewestCalls || (stop < end && calls < kMostCalls);
  }
  std::ranges::sort(timings.microseconds);
  return timings;
}

std::string compare(const Timings& timings, const Timings& on_cpu) {
  const double ratio = timings.percentile(50) / on_cpu.percentile(50);
  const double factor = std::round(std::max(ratio, 1 / ratio) * 10) / 10;
  return cat("CPU     ", on_cpu.percentile(50), " us alone, which is ", factor, " times as ",
             ratio > 1 ? "fast" : "slow", '\n');
}

std::string timings_as_json(const Timings& timings, const std::optional<Timings>& on_cpu,
                            std::size_t rows) {
  nlohmann::ordered_json json{
      {"median_us", timings.percentile(50)},
      {"p99_us", timings.percentile(99)},
      {"calls", timings.microseconds.size()},
      {"rows_per_call", rows},
      {"rows", {{"gpu", timings.gpu_rows}, {"cpu", timings.cpu_rows}}},
  };
  if (on_cpu)
    json["cpu_alone"] = {{"median_us", on_cpu->percentile(50)}, {"p99_us", on_cpu->percentile(99)}};
  return json.dump(2) + '\n';
}

std::string timings_as_text(const Timings& timings, const std::optional<Timings>& on_cpu,
                            std::size_t rows) {
  const auto per_second = std::llround(1e6 * static_cast<double>(rows) / timings.percentile(50));
  return cat("calls   ", timings.microseconds.size(), " of ", count_of(rows, "row"), "\nmedian  ",
             timings.percentile(50), " us, or ", per_second, " rows a second", "\np99     ",
             timings.percentile(99), " us", "\nrows    ", timings.gpu_rows, " on the GPU, ",
             timings.cpu_rows, " on the CPU\n", on_cpu ? compare(timings, *on_cpu) : "");
}

}  // namespace

void run_bench(const ModelArguments& model_arguments, const PolicyArguments& policy,
               BenchArguments arguments, bool as_json, bool& cuda_may_be_stuck) {
  const Model model = model_arguments.load();
  const std::vector<std::vector<float>> values = random_inputs(model, arguments.rows);
  const std::vector<InputView> inputs(values.begin(), values.end());
  OutputChunk answers;
  resize_chunk(answers, arguments.rows, model.outputs());

  const std::string name = model_arguments.session_name();
  const auto time_under = [&](const Policy& rules) {
    const Runtime runtime(rules);
    const ScopeExit note_health(
        [&] { cuda_may_be_stuck = cuda_may_be_stuck || may_be_stuck_in_cuda(runtime.health()); });
    const Session session = runtime.open(model, {name, arguments.rows});
    session.wait_ready();
    return time_calls(session, inputs, views_of(answers), arguments.seconds);
  };
  Policy rules = policy.load();
  const Timings timings = time_under(rules);
  std::optional<Timings> on_cpu;
  if (timings.gpu_rows > 0) {
    rules.set(cat("model.", quote(name), ".mode=off")).set(R"(telemetry.status_file="")");
    on_cpu = time_under(rules);
  }
  OutputFile::standard_output().write(
      (as_json ? timings_as_json : timings_as_text)(timings, on_cpu, arguments.rows));
}

}  // namespace denserun::cli

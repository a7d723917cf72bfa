#include "commands/run.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "commands/chunk_size.hpp"
#include "commands/progress.hpp"
#include "commands/stuck_cuda.hpp"
#include "denserun/runtime.hpp"
#include "files/file_claims.hpp"
#include "files/inputs.hpp"
#include "files/outputs.hpp"
#include "files/ports.hpp"

namespace denserun::cli {
namespace {

/// With no -o, the first output is printed, unless the rows are only the model's own samples.
std::vector<std::string> output_arguments(const RunArguments& arguments) {
  if (arguments.outputs.empty() && !arguments.inputs.empty()) return {"-"};
  return arguments.outputs;
}

void check_files(const RunArguments& arguments, const Model& model) {
  FileClaims claims;
  claims.read(arguments.model.file, "the model");
  for (const std::string& file : arguments.policy.files) claims.read(file, "the policy");
  if (const char* file = std::getenv("DENSERUN_POLICY"); file != nullptr && *file != '\0')
    claims.read(file, "the policy");
  for (const auto& file : assign_files(arguments.inputs, model.inputs(), "input")) {
    if (file) claims.read(*file, "an input");
  }
  for (const auto& file : assign_files(output_arguments(arguments), model.outputs(), "output")) {
    if (file) claims.write(*file, "an output");
  }
  if (!arguments.report.empty()) claims.write(arguments.report, "the report");
}

/// Refuses what the output files would not be, or could not hold.
void check_formats(const RunArguments& arguments, const Model& model) {
  const auto files = assign_files(output_arguments(arguments), model.outputs(), "output");
  bool has_rows_of_text = false;
  bool has_labels = false;
  for (std::size_t i = 0; i < files.size(); ++i) {
    has_labels = has_labels || (files[i] && !model.outputs()[i].labels.empty());
    if (!files[i] || is_npy_name(*files[i])) continue;
    has_rows_of_text = has_rows_of_text || !model.outputs()[i].is_constant;
    require_known_format(*files[i]);
  }
  if (!arguments.reading.keep.empty() && (arguments.inputs.empty() || !has_rows_of_text))
    reject("--keep copies a column from a CSV input to a CSV output, so it needs both");
  if (arguments.uses_labels && !has_labels)
    reject("--labels needs an output whose classes have text labels; `inspect` lists those");
}

void check_against_samples(const Model& model, const OutputChunk& outputs) {
  const Samples& samples = model.samples();
  for (std::size_t output = 0; output < outputs.size(); ++output) {
    for (std::size_t i = 0; i < outputs[output].size(); ++i) {
      const auto value = rounded_to<float>(outputs[output][i]);
      if (samples.accepts(output, i, value)) continue;
      throw Error(ErrorCode::kBadModel,
                  cat("sample row ", i / model.outputs()[output].width() + 1, " gives ", value,
                      " in output ", quote(model.outputs()[output].name),
                      ", but the model expects ", samples.expected[output][i]));
    }
  }
}

/// Matching the stored answers says little where they are NaN or could be anything.
std::string verdict_on(const Samples& samples) {
  std::size_t doubtful = 0;
  for (std::size_t output = 0; output < samples.expected.size(); ++output) {
    for (std::size_t i = 0; i < samples.expected[output].size(); ++i) {
      const float slack = samples.slack.empty() ? 0 : samples.slack[output];
      if (!std::isfinite(samples.expected[output][i] + samples.tolerances[output][i] + slack))
        ++doubtful;
    }
  }
  if (doubtful == 0) return "; the answers are right";
  return cat("; none was wrong, but ", doubtful,
             " of the stored answers are NaN, infinite or decided by rounding");
}

std::string describe_gpus_used(const Health& health) {
  std::vector<std::string> used;
  for (const GpuHealth& gpu : health.gpus) {
    if (gpu.rows > 0) used.push_back(cat("GPU ", gpu.device, " (", printable(gpu.info.name), ')'));
  }
  return health.gpus.size() > 1 ? " on " + join(used, " and ")
                                : cat(" on the GPU (", printable(health.gpu.name), ')');
}

/// The model on a runtime of its own, for the length of one command.
class Run {
 public:
  /// Sets `cuda_may_be_stuck` when it ends, however it does.
  Run(const RunArguments& arguments, const Model& model, const Policy& policy,
      bool& cuda_may_be_stuck)
      : report_(arguments.report),
        model_(model),
        runtime_(policy),
        session_(runtime_.open(model, {arguments.model.session_name()})),
        cuda_may_be_stuck_(cuda_may_be_stuck) {
    // Under `auto` the CPU sets to work, and the GPU joins in if it is ready in time. The sample
    // rows are run to see whether it works.
    const bool is_auto = policy.for_session(arguments.model.session_name()).mode == GpuMode::kAuto;
    has_met_gpu_ = !is_auto || arguments.inputs.empty();
    if (has_met_gpu_) session_.wait_ready();
  }
  Run(Run&&) = delete;
  ~Run() { cuda_may_be_stuck_ = may_be_stuck_in_cuda(runtime_.health()); }

  /// The result lasts until the next call.
  const OutputChunk& answer(const InputChunk& chunk) {
    for (std::size_t i = 0; i < answers_.size(); ++i)
      answers_[i].resize(chunk.rows * model_.outputs()[i].width());
    const Outcome outcome = session_.run(chunk.views, writable_views_of(answers_));
    gpu_rows_ += outcome.gpu_rows;
    cpu_rows_ += outcome.cpu_rows;
    has_met_gpu_ = has_met_gpu_ || outcome.gpu_rows > 0 || outcome.degraded;
    return answers_;
  }

  /// Does `work`, and then writes the report, whether or not the work succeeded.
  void reporting_on(auto work) {
    try {
      work();
    } catch (const Error&) {
      write_report();
      throw;
    }
    write_report();
  }

  [[nodiscard]] std::size_t rows() const { return gpu_rows_ + cpu_rows_; }

  [[nodiscard]] std::string summary(std::string_view noun) const {
    const std::string ran = cat("ran ", count_of(rows(), noun));
    const std::string on_gpu = describe_gpus_used(runtime_.health());
    if (gpu_rows_ == 0) return ran + " on the CPU";
    if (cpu_rows_ == 0) return ran + on_gpu;
    return cat(ran, ": ", gpu_rows_, on_gpu, " and ", cpu_rows_, " on the CPU");
  }

 private:
  void write_report() const {
    if (report_.empty()) return;
    // Until the verdict on any doubtful answer, the report would call the GPU healthy.
    if (has_met_gpu_) session_.wait_ready();
    OutputFile file = open_output(report_);
    file.write(runtime_.health().to_json());
    file.commit();
  }

  const std::string& report_;
  const Model& model_;
  const Runtime runtime_;
  const Session session_;
  bool& cuda_may_be_stuck_;
  OutputChunk answers_ = room_for(model_.outputs(), 0);
  std::size_t gpu_rows_ = 0;
  std::size_t cpu_rows_ = 0;
  bool has_met_gpu_ = false;
};

void run_on_samples(const RunArguments& arguments, const Model& model, const Policy& policy,
                    bool& cuda_may_be_stuck) {
  const Samples& samples = model.samples();
  Run run(arguments, model, policy, cuda_may_be_stuck);
  const std::vector<Layout> flat_rows(model.inputs().size(), {{samples.rows}});
  OutputFiles outputs(arguments.outputs, model,
                      {output_layouts(model, flat_rows, arguments.reading.order)},
                      {arguments.uses_labels, arguments.writes_header});
  try {
    run.reporting_on([&] {
      const OutputChunk& answers = run.answer({samples.rows, model.sample_inputs()});
      check_against_samples(model, answers);
      outputs.write(answers);
    });
  } catch (const Error& error) {
    if (!error.row()) throw;
    reject("the model has no answer to its made-up sample rows (", error.what(),
           "); give real ones with -i");
  }
  outputs.commit();
  say(run.summary("sample row") + verdict_on(samples));
}

void run_on_files(const RunArguments& arguments, const Model& model, const Policy& policy,
                  bool& cuda_may_be_stuck) {
  const std::size_t chunk_rows = rows_per_chunk(model, policy, arguments.model.session_name());
  InputFiles inputs(arguments.inputs, model, arguments.reading);
  const auto say_notes = [&] { std::ranges::for_each(inputs.take_notes(), say); };
  say_notes();
  // Most mistakes show in the first chunk, and need not wait for the GPU to start.
  InputChunk chunk = inputs.read(chunk_rows);

  Run run(arguments, model, policy, cuda_may_be_stuck);
  OutputFiles outputs(output_arguments(arguments), model, inputs.output_layouts(),
                      {arguments.uses_labels, arguments.writes_header, arguments.reading.keep});
  run.reporting_on([&] {
    ProgressBar progress(outputs.use_standard_output());
    do {
      inputs.naming_rows([&] { outputs.write(run.answer(chunk), chunk.kept); });
      if (chunk.rows < chunk_rows) break;
      progress.show(run.rows(), inputs.fraction_read());
      chunk = inputs.read(chunk_rows);
    } while (chunk.rows > 0);
  });
  outputs.commit();
  say_notes();
  say(run.summary("row"));
}

}  // namespace

void run_model(const RunArguments& arguments, bool& cuda_may_be_stuck) {
  const Policy policy = arguments.policy.load_for(arguments.model);
  const Model model = arguments.model.load();
  check_files(arguments, model);
  check_formats(arguments, model);
  const auto run = arguments.inputs.empty() ? run_on_samples : run_on_files;
  run(arguments, model, policy, cuda_may_be_stuck);
}

}  // namespace denserun::cli

#include "denserun/tuning.hpp"

#include <cmath>

#include "api/internals.hpp"
#include "cpu/cpu_model.hpp"
#include "cpu/dispatch.hpp"
#include "cpu/precision_choice.hpp"
#include "support/reject.hpp"
#include "support/time.hpp"

namespace denserun {
namespace {

constexpr std::size_t kFewestRowsToChoose = 64;
constexpr std::size_t kMostRowsToChooseBy = 1024;
constexpr std::size_t kRowsOfTimedBatch = 256;

/// With every layer in fp32, and its weights in rows.
Graph plain_form(const Graph& graph) {
  std::map<const float*, SharedFloats> in_rows;
  return with_changed_layers(graph, [&](Dense& dense) {
    const auto [known, is_new] = in_rows.try_emplace(dense.weights.id());
    if (is_new) known->second = dense.weights.in_rows();
    dense = {known->second, std::move(dense.bias), dense.activation};
  });
}

/// What the host makes of the rows. Throws Error if one has no answer.
Arrays device_inputs_for(const LoadedModel& model, const Inputs& rows) {
  const std::span inputs(rows.data(), rows.size());
  check_view_counts(model.graph, inputs.size(), model.graph.outputs().size());
  std::size_t count = 0;
  for (std::size_t i = 0; i < inputs.size(); ++i)
    count = std::max(count, inputs[i].size() / model.graph.inputs()[i].spec.width());
  if (count == 0) reject("there are no rows to measure on");
  std::vector<Values> room;
  for (const Port& output : model.graph.outputs())
    room.emplace_back(output.spec.type, count * output.spec.width());
  const std::vector<OutputView> outputs = writable_views_of(room);

  Batch batch(model, inputs, outputs);
  const CpuModel cpu(model.plan.device, *supported_instruction_sets().front().kernels);
  Arrays arrays(model.plan.device.inputs().size());
  for (std::size_t row = 0; row < count;) {
    const Slice& slice = batch.slice_with(row);
    cpu.run(slice.rows, {0, slice.range.count});
    if (const std::optional<Error> refusal = batch.find_refusal(slice.range)) throw Error(*refusal);
    for (std::size_t i = 0; i < arrays.size(); ++i) {
      const float* values = floats_in(slice.rows.inputs[i]);
      arrays[i].insert(arrays[i].end(), values, values + slice.rows.inputs[i].size());
    }
    row = slice.range.end();
  }
  return arrays;
}

/// Rows at even intervals, so that a sorted file does no harm; and all the others.
std::pair<Arrays, Arrays> split_rows(const DeviceGraph& graph, const Arrays& inputs) {
  const std::size_t rows = inputs[0].size() / graph.inputs()[0].spec.width();
  if (rows < kFewestRowsToChoose) {
    reject("choosing by an error takes at least ", kFewestRowsToChoose, " rows, not ", rows,
           "; a thousand are better");
  }
  const std::size_t interval = std::max<std::size_t>(rows / kMostRowsToChooseBy, 2);
  std::pair parts(Arrays(inputs.size()), Arrays(inputs.size()));
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const std::size_t width = inputs[i].size() / rows;
    for (std::size_t row = 0; row < rows; ++row) {
      const auto values = std::span(inputs[i]).subspan(row * width, width);
      std::vector<float>& part = (row % interval == 0 ? parts.first : parts.second)[i];
      part.insert(part.end(), values.begin(), values.end());
    }
  }
  return parts;
}

Precisions throughout(const Graph& graph, Precision precision) {
  Precisions all;
  for (const Node& node : graph.nodes()) {
    if (const auto* dense = std::get_if<Dense>(&node.operation))
      all[dense->weights.id()] = precision;
  }
  return all;
}

/// They take turns, and the quickest turn of each counts.
double measure_gain(const DeviceGraph& before, const DeviceGraph& after, const Arrays& inputs,
                    std::size_t rows) {
  const InstructionSet set = supported_instruction_sets().front();
  const std::array<CpuModel, 2> models{CpuModel(before, *set.kernels, nullptr, set.integers),
                                       CpuModel(after, *set.kernels, nullptr, set.integers)};
  Arrays answers;
  for (const Port& output : before.outputs()) answers.emplace_back(rows * output.spec.width());
  const std::vector<InputView> input_views(inputs.begin(), inputs.end());
  const std::vector<OutputView> output_views(answers.begin(), answers.end());
  constexpr std::chrono::milliseconds kTurn{3};
  std::array best{Duration::max(), Duration::max()};
  for (std::size_t turn = 0; turn < 5 * models.size(); ++turn) {
    const std::size_t which = turn % models.size();
    for (TimePoint start = steady_now(), end = start + kTurn; start < end;) {
      models.at(which).run({input_views, output_views}, {0, rows});
      const TimePoint began = std::exchange(start, steady_now());
      best.at(which) = std::min(best.at(which), start - began);
    }
  }
  return std::chrono::duration<double>(best[0]) / std::max(best[1], Duration(1));
}

void require_error_within(const Tuning& tuning, double max_error, Precision precision) {
  for (std::size_t i = 0; i < tuning.outputs.size(); ++i) {
    if (tuning.outputs[i].error <= max_error) continue;
    reject("in ", name_of(precision), ", output ", quote(tuning.model.outputs()[i].name),
           " has an error of ", significant(tuning.outputs[i].error), ", beyond the ", max_error,
           " that is allowed; name no precision, and each layer gets one that keeps within it");
  }
}

Tuning judge(const LoadedModel& plain, const Precisions& precisions, const PrecisionTrial& trial) {
  Tuning tuning{Internals::model_of(with_precisions(plain.graph, precisions))};
  const std::shared_ptr<const LoadedModel> tuned = Internals::loaded_form(tuning.model);
  for (const Node& node : tuned->graph.nodes()) {
    if (!is_any_of<Dense>(node.operation)) continue;
    const Precision precision = precision_of(node.operation);
    ++(precision == Precision::kFloat32 ? tuning.float32_layers
       : precision == Precision::kInt16 ? tuning.int16_layers
                                        : tuning.int8_layers);
  }
  const std::vector<OutputError> errors = trial.errors(precisions);
  auto next = errors.begin();
  for (const auto& on_host : plain.plan.host_outputs)
    tuning.outputs.push_back(on_host ? OutputError() : *next++);
  tuning.judged_rows = trial.rows();
  if (!has_integer_layers(tuned->graph)) return tuning;
  const auto gain = [&](std::size_t rows) {
    return measure_gain(plain.plan.device, tuned->plan.device, trial.inputs(), rows);
  };
  tuning.gain_for_one_row = gain(1);
  tuning.gain_for_batch = gain(std::min(trial.rows(), kRowsOfTimedBatch));
  return tuning;
}

}  // namespace

std::string_view name_of(Precision precision) {
  return precision == Precision::kInt16 ? "int16" : precision == Precision::kInt8 ? "int8" : "fp32";
}

Tuning tune(const Model& model, const Inputs& rows, const TuningOptions& options) {
  const auto& [max_error, precision] = options;
  if (!max_error && !precision) reject("tuning needs a largest error, a precision, or both");
  if (max_error && !(*max_error > 0 && *max_error < 1))
    reject("the largest error must be a share above 0 and below 1, such as 0.001, not ",
           *max_error);
  if (precision > Precision::kInt8) reject("there is no such precision");
  const LoadedModel plain({plain_form(Internals::loaded_form(model)->graph), model.samples()});
  if (plain.plan.is_host_only()) reject("the model has no dense layer to tune");
  const DeviceGraph& device = plain.plan.device;
  Arrays inputs = device_inputs_for(plain, rows);

  if (precision) {
    Tuning tuning = judge(plain, throughout(plain.graph, *precision), {device, std::move(inputs)});
    if (max_error) require_error_within(tuning, *max_error, *precision);
    return tuning;
  }
  auto [to_choose, to_judge] = split_rows(device, std::exchange(inputs, {}));
  const PrecisionTrial choosing(device, std::move(to_choose));
  const PrecisionTrial judging(device, std::move(to_judge));
  if (!judging.has_different_answers())
    reject(
        "the rows all get the same answer, and so could show no error; give rows like those that "
        "the model will serve");
  return judge(plain, choose_precisions(device, choosing, judging, max_error.value_or(0)), judging);
}

}  // namespace denserun

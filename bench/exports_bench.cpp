// denserun's CPU path beside ONNX Runtime, on exported models that are more than dense layers. Both
// get the same file and one thread. It prints Markdown. Run it from the project's folder.

#include <onnxruntime_cxx_api.h>

#include <cstdio>
#include <random>

#include "workloads.hpp"

namespace denserun::bench {
namespace {

/// The ids that every table of these models has.
constexpr unsigned kIds = 100;

/// Rows of one input or output, which both runtimes read or write in place.
class Rows {
 public:
  Rows(const TensorSpec& spec, std::size_t rows)
      : name_(spec.name), shape_(spec.row_shape.begin(), spec.row_shape.end()) {
    shape_.insert(shape_.begin() + static_cast<std::ptrdiff_t>(spec.source_row_axis),
                  static_cast<std::int64_t>(rows));
    std::minstd_rand random(1);
    for (std::size_t i = 0; i < rows * spec.width(); ++i) {
      if (spec.exact_type == ElementType::kInt64) {
        ids_.push_back(static_cast<std::int64_t>(random() % kIds));
      } else {
        floats_.push_back(static_cast<float>(random() % 2001) / 1000 - 1);
      }
    }
  }

  [[nodiscard]] const char* name() const { return name_.c_str(); }
  [[nodiscard]] InputView view() const { return ids_.empty() ? InputView(floats_) : ids_; }
  Floats& floats() { return floats_; }
  Ort::Value tensor() { return ids_.empty() ? tensor_of(floats_) : tensor_of(ids_); }

 private:
  Ort::Value tensor_of(auto& values) const {
    return Ort::Value::CreateTensor(
        Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault), values.data(),
        values.size(), shape_.data(), shape_.size());
  }

  std::string name_;
  std::vector<std::int64_t> shape_;
  Floats floats_;
  std::vector<std::int64_t> ids_;
};

std::vector<Rows> rows_of(const std::vector<TensorSpec>& specs, std::size_t rows) {
  std::vector<Rows> all;
  all.reserve(specs.size());
  for (const TensorSpec& spec : specs) all.emplace_back(spec, rows);
  return all;
}

struct Tensors {
  explicit Tensors(std::vector<Rows>& all) {
    for (Rows& rows : all) {
      names.push_back(rows.name());
      values.push_back(rows.tensor());
    }
  }

  std::vector<const char*> names;
  std::vector<Ort::Value> values;
};

void measure(const std::string& name, std::size_t rows) {
  const std::string file = "tests/data/" + name + "/model.onnx";
  const Model model = Model::load(file);
  std::vector<Rows> inputs = rows_of(model.inputs(), rows);
  std::vector<Rows> ours = rows_of(model.outputs(), rows);
  std::vector<Rows> theirs = ours;

  const Session session = cpu_runtime("cpu.threads=1").open(model);
  std::vector<InputView> input_views;
  std::vector<OutputView> output_views;
  std::ranges::transform(inputs, std::back_inserter(input_views), &Rows::view);
  std::ranges::transform(ours, std::back_inserter(output_views), &Rows::floats);

  static const Ort::Env environment(ORT_LOGGING_LEVEL_ERROR, "bench");
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(1).SetInterOpNumThreads(1).SetGraphOptimizationLevel(ORT_ENABLE_ALL);
  Ort::Session peer(environment, file.c_str(), options);
  const Tensors x(inputs);
  Tensors y(theirs);

  const std::vector<double> times =
      race({[&] { session.run(input_views, output_views); },
            [&] {
              peer.Run(Ort::RunOptions(nullptr), x.names.data(), x.values.data(), x.names.size(),
                       y.names.data(), y.values.data(), y.names.size());
            }});
  for (std::size_t i = 0; i < ours.size(); ++i)
    require_agreement(ours[i].floats(), theirs[i].floats());
  std::printf("| %s | %zu | %.2f | %.2f | %.2f |\n", name.c_str(), rows, times[0], times[1],
              times[1] / times[0]);
}

}  // namespace
}  // namespace denserun::bench

int main() {
  using denserun::bench::measure;
  std::puts(
      "| Model | Rows | denserun (µs) | ONNX Runtime | Times as fast |\n|---|---|---|---|---|");
  measure("dlrm_dynamo", 200);
  for (const char* name : {"small_transformer", "history_conv1d", "gru_window"}) measure(name, 64);
  measure("lstm_step_policy", 1);
}

// denserun's CPU path beside ONNX Runtime, on exported models that are more than dense layers. Both
// get the same file and one thread. It prints Markdown. Run it from the project's folder.

#include <onnxruntime_cxx_api.h>

#include <cstdio>
#include <random>

#include "support/values.hpp"
#include "workloads.hpp"

namespace denserun::bench {
namespace {

/// The ids that every table of these models has.
constexpr unsigned kIds = 100;

/// Rows of one input or output, which both runtimes read or write in place.
class Rows {
 public:
  Rows(const TensorSpec& spec, std::size_t rows)
      : name_(spec.name), shape_(spec.row_shape.begin(), spec.row_shape.end()), values_(spec.type) {
    shape_.insert(shape_.begin() + static_cast<std::ptrdiff_t>(spec.source_row_axis),
                  static_cast<std::int64_t>(rows));
    std::minstd_rand random(1);
    while (values_.size() < rows * spec.width()) {
      const double real = static_cast<double>(random() % 2001) / 1000 - 1;
      const auto id = static_cast<std::int64_t>(random() % kIds);
      static_cast<void>(values_.append(traits_of(spec.type).is_integer ? WideNumber(id) : real));
    }
  }

  [[nodiscard]] const char* name() const { return name_.c_str(); }
  [[nodiscard]] InputView view() const { return values_.view(); }
  OutputView writable() { return values_.writable(); }

  [[nodiscard]] Floats floats() const {
    Floats floats(values_.size());
    convert(view(), ElementType::kFloat32, floats);
    return floats;
  }

  /// An output may have truth values or doubles in ONNX Runtime, and not in denserun.
  Ort::Value tensor(ONNXTensorElementDataType type) {
    if (type == ONNX_TENSOR_ELEMENT_DATA_TYPE_BOOL)
      values_ = Values(ElementType::kBool, values_.size());
    if (type == ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE && values_.type() == ElementType::kFloat32)
      values_ = Values(ElementType::kFloat64, values_.size());
    return Ort::Value::CreateTensor(
        Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault), writable().data(),
        values_.bytes().size(), shape_.data(), shape_.size(), type);
  }

 private:
  std::string name_;
  std::vector<std::int64_t> shape_;
  Values values_;
};

std::vector<Rows> rows_of(const std::vector<TensorSpec>& specs, std::size_t rows) {
  std::vector<Rows> all;
  all.reserve(specs.size());
  for (const TensorSpec& spec : specs) all.emplace_back(spec, rows);
  return all;
}

struct Tensors {
  Tensors(std::vector<Rows>& all, const auto& type_of) {
    for (Rows& rows : all) {
      names.push_back(rows.name());
      values.push_back(
          rows.tensor(type_of(values.size()).GetTensorTypeAndShapeInfo().GetElementType()));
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
  std::ranges::transform(ours, std::back_inserter(output_views), &Rows::writable);

  static const Ort::Env environment(ORT_LOGGING_LEVEL_ERROR, "bench");
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(1).SetInterOpNumThreads(1).SetGraphOptimizationLevel(ORT_ENABLE_ALL);
  Ort::Session peer(environment, file.c_str(), options);
  const Tensors x(inputs, [&](std::size_t i) { return peer.GetInputTypeInfo(i); });
  Tensors y(theirs, [&](std::size_t i) { return peer.GetOutputTypeInfo(i); });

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
  for (const char* name :
       {"large_ids", "hashed_ids", "double_timestamps", "sklearn_mlp_regressor_double"})
    measure(name, 256);
}

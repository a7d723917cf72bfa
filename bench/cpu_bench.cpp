// The portable library, through Session::run, beside plain Eigen compiled for this very machine.

#include <Eigen/Core>
#include <cstdio>

#include "workloads.hpp"

namespace denserun::bench {
namespace {

/// The network as one would write it with Eigen, with a column per row and nothing allocated anew.
class PlainEigen {
 public:
  explicit PlainEigen(const Workload& workload) : workload_(workload) {
    for (const Layer& layer : workload.layers) {
      weights_.emplace_back(map(layer.weights, layer.inputs).transpose());
      values_.emplace_back(layer.outputs, workload.rows);
    }
  }

  void run() {
    for (std::size_t i = 0; i < weights_.size(); ++i) {
      const Layer& layer = workload_.layers[i];
      if (i == 0) {
        values_[i].noalias() = weights_[i] * map(workload_.input, layer.inputs);
      } else {
        values_[i].noalias() = weights_[i] * values_[i - 1];
      }
      values_[i].colwise() += map(layer.bias, layer.outputs).col(0);
      activate(layer.activation, values_[i]);
    }
    if (!workload_.ends_in_softmax) return;
    for (auto row : values_.back().colwise()) {
      row = (row.array() - row.maxCoeff()).exp();
      row /= row.sum();
    }
  }

  [[nodiscard]] Floats output() const {
    return {values_.back().data(), values_.back().data() + values_.back().size()};
  }

 private:
  static Eigen::Map<const Eigen::MatrixXf> map(const Floats& values, std::size_t height) {
    return {values.data(), static_cast<Eigen::Index>(height),
            static_cast<Eigen::Index>(values.size() / height)};
  }

  static void activate(Activation::Kind kind, Eigen::MatrixXf& values) {
    auto x = values.array();
    if (kind == Activation::Kind::kRelu) x = x.max(0.0F);
    if (kind == Activation::Kind::kTanh) x = x.tanh();
    if (kind == Activation::Kind::kElu) x = x.max(0.0F) + x.min(0.0F).exp() - 1;
    if (kind == Activation::Kind::kSigmoid) x = x.logistic();
  }

  const Workload& workload_;
  std::vector<Eigen::MatrixXf> weights_;
  std::vector<Eigen::MatrixXf> values_;
};

void run() {
  const Runtime runtime(Policy(Policy::Environment::kIgnore).set("gpu.mode=off"));
  std::printf("%-16s %14s %14s %8s\n", "workload", "denserun (us)", "Eigen (us)", "speed-up");
  for (const auto& [name, rows] : standard_workloads()) {
    const Workload workload(name, rows);
    const Session session = runtime.open(workload.model());
    Floats output = workload.blank_output();
    PlainEigen eigen(workload);
    const std::vector<double> times =
        race({[&] { session.run(workload.input, output); }, [&] { eigen.run(); }});
    require_agreement(output, eigen.output());
    std::printf("%-16s %14.2f %14.2f %8.2f\n", workload.title.c_str(), times[0], times[1],
                times[1] / times[0]);
  }
}

}  // namespace
}  // namespace denserun::bench

int main() { denserun::bench::run(); }

// Compiled once for each instruction set, with DENSERUN_PLAIN_EIGEN naming the function.

#include <Eigen/Core>
#include <memory>

#include "contender.hpp"
#include "eigen_functions.hpp"

namespace denserun::bench {
namespace {

/// It has a column for each row, and allocates nothing anew.
class PlainEigen {
 public:
  PlainEigen(const Workload& workload, Floats& output) : workload_(workload), output_(output) {
    for (const Layer& layer : workload.layers) {
      weights_.emplace_back(matrix(layer.weights, layer.inputs).transpose());
      hidden_.emplace_back(&layer == &workload.layers.back() ? 0 : layer.outputs * workload.rows);
    }
  }

  void run() {
    for (std::size_t i = 0; i < weights_.size(); ++i) {
      const Layer& layer = workload_.layers[i];
      auto y = matrix(i + 1 == weights_.size() ? output_ : hidden_[i], layer.outputs);
      y.noalias() = weights_[i] * matrix(i == 0 ? workload_.input : hidden_[i - 1], layer.inputs);
      y.colwise() += matrix(layer.bias, layer.outputs).col(0);
      activate(layer.activation, y.array());
    }
    if (workload_.ends_in_softmax)
      softmax_of_columns(matrix(output_, workload_.layers.back().outputs));
  }

 private:
  template <class Values>
  static auto matrix(Values& values, std::size_t height)
      -> decltype(Eigen::MatrixXf::Map(values.data(), 0, 0)) {
    return Eigen::MatrixXf::Map(values.data(), static_cast<Eigen::Index>(height),
                                static_cast<Eigen::Index>(values.size() / height));
  }

  const Workload& workload_;
  Floats& output_;
  std::vector<Eigen::MatrixXf> weights_;
  std::vector<Floats> hidden_;
};

}  // namespace

Contender DENSERUN_PLAIN_EIGEN(const Workload& workload, Floats& output) {
  return [eigen = std::make_shared<PlainEigen>(workload, output)] { eigen->run(); };
}

}  // namespace denserun::bench

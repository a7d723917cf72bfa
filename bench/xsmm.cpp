// Compiled for this very machine.

#include <memory>

#include "contender.hpp"

#ifdef DENSERUN_HAS_XSMM
#include <libxsmm.h>

#include "eigen_functions.hpp"
#endif

namespace denserun::bench {

#ifdef DENSERUN_HAS_XSMM
namespace {

constexpr std::size_t kBlockRows = 96;
constexpr std::size_t kPanelOutputs = 64;
constexpr std::size_t kPanelInputs = 512;

int to_int(std::size_t size) { return static_cast<int>(size); }

/// A layer for blocks of a fixed height: its weights cut into panels, and a generated kernel for
/// each. libxsmm's matrices have a column for each row.
class XsmmLayer {
 public:
  XsmmLayer(const Layer& layer, std::size_t rows) : layer_(layer), rows_(to_int(rows)) {
    const auto weights =
        Eigen::MatrixXf::Map(layer.weights.data(), to_int(layer.inputs), to_int(layer.outputs));
    for (std::size_t input = 0; input < layer.inputs; input += kPanelInputs) {
      for (std::size_t output = 0; output < layer.outputs; output += kPanelOutputs) {
        const int depth = to_int(std::min(kPanelInputs, layer.inputs - input));
        const int width = to_int(std::min(kPanelOutputs, layer.outputs - output));
        panels_.push_back({weights.block(to_int(input), to_int(output), depth, width).transpose(),
                           generate(width, depth), input, output});
      }
    }
  }

  void run(const float* x, float* y) const {
    const int outputs = to_int(layer_.outputs);
    if (outputs == 1) {
      std::fill_n(y, rows_, layer_.bias[0]);
    } else {
      Eigen::MatrixXf::Map(y, outputs, rows_).colwise() =
          Eigen::VectorXf::Map(layer_.bias.data(), outputs);
    }
    for (const Panel& panel : panels_)
      panel.add_product(panel.weights.data(), x + panel.input, y + panel.output);
    activate(layer_.activation, Eigen::ArrayXf::Map(y, Eigen::Index{outputs} * rows_));
  }

 private:
  struct Panel {
    Eigen::MatrixXf weights;
    libxsmm_smmfunction add_product;
    std::size_t input;
    std::size_t output;
  };

  [[nodiscard]] libxsmm_smmfunction generate(int width, int depth) const {
    const int inputs = to_int(layer_.inputs);
    const int outputs = to_int(layer_.outputs);
    const int prefetch = LIBXSMM_GEMM_PREFETCH_NONE;
    const libxsmm_smmfunction kernel = libxsmm_smmdispatch(
        width, rows_, depth, &width, &inputs, &outputs, nullptr, nullptr, nullptr, &prefetch);
    if (kernel == nullptr) throw std::runtime_error("libxsmm has no kernel for this shape");
    return kernel;
  }

  const Layer& layer_;
  int rows_;
  std::vector<Panel> panels_;
};

/// Takes each block of rows through all layers while it is in the cache.
class Xsmm {
 public:
  Xsmm(const Workload& workload, Floats& output)
      : workload_(workload), output_(output), block_rows_(block_rows_for(workload.rows)) {
    for (const Layer& layer : workload.layers) {
      layers_.emplace_back(layer, block_rows_);
      hidden_.emplace_back(layer.outputs * block_rows_);
    }
  }

  void run() {
    const std::size_t outputs = workload_.layers.back().outputs;
    for (std::size_t row = 0; row < workload_.rows; row += block_rows_) {
      const float* x = &workload_.input[row * workload_.layers.front().inputs];
      float* answers = &output_[row * outputs];
      for (std::size_t i = 0; i < layers_.size(); ++i) {
        float* y = i + 1 == layers_.size() ? answers : hidden_[i].data();
        layers_[i].run(x, y);
        x = y;
      }
      if (workload_.ends_in_softmax)
        softmax_of_columns(Eigen::MatrixXf::Map(answers, to_int(outputs), to_int(block_rows_)));
    }
  }

 private:
  /// A divisor of `rows`, so that one kernel serves all blocks.
  static std::size_t block_rows_for(std::size_t rows) {
    std::size_t block = std::min(rows, kBlockRows + kBlockRows / 3);
    while (rows % block != 0) --block;
    return block;
  }

  const Workload& workload_;
  Floats& output_;
  std::size_t block_rows_;
  std::vector<XsmmLayer> layers_;
  std::vector<Eigen::VectorXf> hidden_;
};

}  // namespace

Contender xsmm(const Workload& workload, Floats& output) {
  return [network = std::make_shared<Xsmm>(workload, output)] { network->run(); };
}
#else
Contender xsmm(const Workload& /*workload*/, Floats& /*output*/) { return {}; }
#endif

}  // namespace denserun::bench

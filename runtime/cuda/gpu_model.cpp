#include "cuda/gpu_model.hpp"

#include "backend/footprint.hpp"
#include "backend/staging.hpp"
#include "model/scratch_plan.hpp"

namespace denserun::cuda {
namespace {

static_assert(static_cast<unsigned>(ArithmeticArguments::Kind::kDivide) ==
              static_cast<unsigned>(Arithmetic::Kind::kDivide));

/// The computed values come first, then the inputs; a padded product takes the last columns.
std::vector<std::size_t> scratch_columns(const Graph& graph) {
  ScratchPlan plan = plan_scratch(graph);
  for (const Port& input : graph.inputs()) {
    plan.offsets[input.value] = plan.width;
    plan.width += graph.width(input.value);
  }
  return plan.offsets;
}

std::vector<float> pad_with_zeros(const std::vector<float>& column) {
  std::vector<float> padded(column.size() * kPaddedColumns);
  for (std::size_t i = 0; i < column.size(); ++i) padded[i * kPaddedColumns] = column[i];
  return padded;
}

}  // namespace

/// Queues the nodes of one job.
class GpuModel::Pass {
 public:
  Pass(const GpuModel& model, const Device& device, const Job& job, float* scratch)
      : model_(model), device_(device), job_(job), scratch_(scratch) {}

  [[nodiscard]] float* memory_of(ValueId value) const {
    return column(model_.scratch_columns_[value]);
  }

  void queue(ValueId value) const {
    const Node& node = model_.graph_.nodes()[value];
    if (node.operands.empty()) return;
    const Step step{node, model_.offsets_[value], memory_of(node.operands[0]),
                    model_.graph_.width(node.operands[0]), memory_of(value)};
    try {
      std::visit([&](const auto& operation) { queue(operation, step); }, node.operation);
    } catch (StepFailed& failed) {
      failed.fault.layer = value;
      failed.fault.layer_inputs = static_cast<std::uint32_t>(step.x_width);
      failed.fault.layer_outputs = static_cast<std::uint32_t>(node.width);
      throw;
    }
  }

 private:
  struct Step {
    const Node& node;
    const Offsets& offsets;
    const float* x;
    std::size_t x_width;
    float* y;
  };

  [[nodiscard]] float* column(std::size_t index) const {
    return scratch_ + index * round_up(job_.rows, kScratchRowMultiple);
  }

  [[nodiscard]] const float* constant(std::size_t offset) const {
    return model_.constants_.data() + offset;
  }

  void activate(const Step& step, const float* scale, const float* shift,
                Activation activation) const {
    device_.launch(job_.rows * step.node.width,
                   ActivateArguments{step.x, step.x_width, scale, shift, step.y, job_.rows,
                                     step.node.width, activation});
  }

  /// cuBLAS may send a one-wide GEMM to its GEMV kernels, so avoiding those takes padding. A padded
  /// row holds whatever was in the scratch, and nothing reads its result.
  void queue(const Dense& dense, const Step& step) const {
    Device::Product product{
        step.x, constant(step.offsets.factors), step.y, job_.rows, step.x_width, step.node.width};
    if (job_.avoid_gemv && product.rows == 1) product.rows = 2;
    if (job_.avoid_gemv && product.outputs == 1) {
      product.weights = constant(step.offsets.padded_weights);
      product.outputs = kPaddedColumns;
      product.y = column(model_.scratch_width_ - kPaddedColumns);
    }
    device_.multiply(product);
    activate({step.node, step.offsets, product.y, product.outputs, step.y}, nullptr,
             constant(step.offsets.terms), dense.activation);
  }

  void queue(const Activate& operation, const Step& step) const {
    activate(step, nullptr, nullptr, operation.activation);
  }

  void queue(const Affine& /*affine*/, const Step& step) const {
    activate(step, constant(step.offsets.factors), constant(step.offsets.terms), {});
  }

  void queue(const Arithmetic& arithmetic, const Step& step) const {
    const ValueId b = step.node.operands[1];
    device_.launch(job_.rows * step.node.width,
                   ArithmeticArguments{step.x, step.x_width, memory_of(b), model_.graph_.width(b),
                                       step.y, job_.rows, step.node.width,
                                       static_cast<ArithmeticArguments::Kind>(arithmetic.kind)});
  }

  void queue(const Softmax& softmax, const Step& step) const {
    device_.launch(job_.rows,
                   SoftmaxArguments{step.x, step.y, job_.rows, step.x_width, softmax.logarithm});
  }

  void queue(const ArgMax& /*argmax*/, const Step& step) const {
    device_.launch(job_.rows, ArgMaxArguments{step.x, step.y, job_.rows, step.x_width});
  }

  void queue(const Input& /*input*/, const Step& /*step*/) const {}

  const GpuModel& model_;
  const Device& device_;
  const Job& job_;
  float* scratch_;
};

GpuModel::GpuModel(Graph graph)
    : graph_(std::move(graph)),
      scratch_width_(scratch_width(graph_)),
      scratch_columns_(scratch_columns(graph_)) {
  for (const Node& node : graph_.nodes()) offsets_.push_back(place_constants(node));
}

std::size_t GpuModel::place(std::span<const float> values) {
  arrays_.push_back({values, constant_floats_});
  constant_floats_ += round_up(values.size(), kConstantAlignment);
  return arrays_.back().offset;
}

GpuModel::Offsets GpuModel::place_constants(const Node& node) {
  if (const auto* affine = std::get_if<Affine>(&node.operation)) {
    return {place(affine->scale), place(affine->shift)};
  }
  const auto* dense = std::get_if<Dense>(&node.operation);
  if (dense == nullptr) return {};
  Offsets offsets{place(dense->weights), place(dense->bias)};
  if (node.width == 1) {
    offsets.padded_weights = place(padded_weights_.emplace_back(pad_with_zeros(dense->weights)));
  }
  return offsets;
}

std::size_t GpuModel::scratch_floats(std::size_t rows) const {
  return round_up(rows, kScratchRowMultiple) * scratch_width_;
}

void GpuModel::upload(const Device& device, DeviceArray memory) {
  constants_ = std::move(memory);
  for (const Array& array : arrays_) device.upload(array.values, constants_.data() + array.offset);
}

void GpuModel::run(const Device& device, const Job& job, std::span<float> staging,
                   float* scratch) const {
  const Staging rows(staging, graph_, job.rows);
  const Pass pass(*this, device, job, scratch);
  for (std::size_t i = 0; i < graph_.inputs().size(); ++i) {
    device.upload(rows.input(i), pass.memory_of(graph_.inputs()[i].value));
  }
  for (ValueId value = 0; value < graph_.nodes().size(); ++value) pass.queue(value);
  // A copy to pageable memory would spin until the products are done.
  device.sleep_until_idle();
  for (std::size_t i = 0; i < graph_.outputs().size(); ++i) {
    device.download(pass.memory_of(graph_.outputs()[i].value), rows.output(i));
  }
  device.wait();
}

}  // namespace denserun::cuda

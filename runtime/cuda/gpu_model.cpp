#include "cuda/gpu_model.hpp"

#include <algorithm>

#include "backend/footprint.hpp"
#include "backend/staging.hpp"
#include "model/device_graph.hpp"
#include "model/scratch_plan.hpp"
#include "support/overloaded.hpp"

namespace denserun::cuda {
namespace {

static_assert(static_cast<unsigned>(ArithmeticArguments::Kind::kMask) ==
              static_cast<unsigned>(Arithmetic::Kind::kMask));
static_assert(static_cast<unsigned>(ReduceArguments::Kind::kMax) ==
              static_cast<unsigned>(Reduce::Kind::kMax));

/// The computed values come first, then the inputs; a padded product takes the last columns.
std::vector<std::size_t> scratch_columns(const DeviceGraph& graph) {
  ScratchPlan plan = plan_scratch(graph);
  for (const Port& input : graph.inputs()) {
    plan.offsets[input.value] = plan.width;
    plan.width += graph.width(input.value);
  }
  return plan.offsets;
}

std::vector<float> pad_with_zeros(std::span<const float> column) {
  std::vector<float> padded(column.size() * kPaddedColumns);
  for (std::size_t i = 0; i < column.size(); ++i) padded[i * kPaddedColumns] = column[i];
  return padded;
}

std::optional<std::size_t> find_port(const std::vector<Port>& ports, ValueId value) {
  const auto found = std::ranges::find(ports, value, &Port::value);
  return found == ports.end() ? std::nullopt : std::optional<std::size_t>(found - ports.begin());
}

}  // namespace

/// Queues the copies and the nodes for some of a job's rows.
class GpuModel::Pass {
 public:
  Pass(const GpuModel& model, const Device& device, const JobSpec& job, const HostRows& host,
       RowRange rows, float* scratch)
      : model_(model),
        device_(device),
        job_(job),
        host_(Staging(host.values, model.graph_, job.rows).part(rows)),
        is_mapped_(host.kind == HostRows::Kind::kMapped),
        rows_(rows),
        scratch_(scratch + model.scratch_floats(rows.first)) {}

  void upload() const {
    for (std::size_t i = 0; i < model_.graph_.inputs().size() && !is_mapped_; ++i)
      device_.upload(host_.input(i), memory_of(model_.graph_.inputs()[i].value));
  }

  void compute() const {
    for (ValueId value = 0; value < model_.graph_.nodes().size(); ++value) queue(value);
  }

  void download() const {
    for (std::size_t i = 0; i < model_.graph_.outputs().size(); ++i) {
      const ValueId value = model_.graph_.outputs()[i].value;
      const std::span<float> to = host_.output(i);
      const std::size_t width = model_.graph_.width(value);
      if (!is_mapped_) {
        device_.download(memory_of(value), to);
      } else if (memory_of(value) != to.data()) {
        copy({memory_of(value), width, nullptr, to.data(), width, rows_.count, width});
      }
    }
  }

 private:
  /// With mapped memory, a value that crosses a port lives at the first such port.
  [[nodiscard]] float* memory_of(ValueId value) const {
    if (is_mapped_) {
      if (const auto input = find_port(model_.graph_.inputs(), value))
        return host_.input(*input).data();
      if (const auto output = find_port(model_.graph_.outputs(), value))
        return host_.output(*output).data();
    }
    return column(model_.scratch_columns_[value]);
  }

  void queue(ValueId value) const {
    const DeviceNode& node = model_.graph_.nodes()[value];
    const Step step{node, model_.offsets_[value], rows_.count * node.groups, memory_of(value),
                    node.group_width()};
    try {
      std::visit([&](const auto& operation) { queue(operation, step); }, node.operation);
    } catch (StepFailed& failed) {
      failed.fault.layer = value;
      failed.fault.layer_inputs =
          static_cast<std::uint32_t>(node.operands.empty() ? 0 : operand(step).width);
      failed.fault.layer_outputs = static_cast<std::uint32_t>(step.width);
      throw;
    }
  }

  /// A node, with each of its groups taken as a row.
  struct Step {
    const DeviceNode& node;
    const Offsets& offsets;
    std::size_t rows;
    float* y;
    std::size_t width;
  };

  struct Operand {
    const float* values;
    std::size_t width;
  };

  [[nodiscard]] Operand operand(const Step& step, std::size_t index = 0) const {
    const ValueId value = step.node.operands[index];
    return {memory_of(value), model_.graph_.width(value) / step.node.groups};
  }

  [[nodiscard]] float* column(std::size_t index) const {
    return scratch_ + index * round_up(rows_.count, kScratchRowMultiple);
  }

  [[nodiscard]] const float* constant(std::size_t offset) const {
    return model_.constants_.data() + offset;
  }

  void activate(const Step& step, Operand x, const float* scale, const float* shift,
                Activation activation) const {
    device_.launch(step.rows * step.width,
                   ActivateArguments{x.values, x.width, scale, shift, step.y, step.rows, step.width,
                                     activation});
  }

  void copy(const CopyArguments& arguments) const {
    device_.launch(arguments.rows * arguments.width, arguments);
  }

  /// cuBLAS may send a one-wide GEMM to its GEMV kernels, so avoiding those takes padding. A padded
  /// row holds whatever was in the scratch, and nothing reads its result.
  void queue(const Dense& dense, const Step& step) const {
    const Operand x = operand(step);
    Device::Product product{x.values,  constant(step.offsets.factors), step.y, step.rows, x.width,
                            step.width};
    if (job_.avoid_gemv && product.rows == 1) product.rows = 2;
    if (job_.avoid_gemv && product.outputs == 1) {
      product.weights = constant(step.offsets.padded_weights);
      product.outputs = kPaddedColumns;
      product.y = column(model_.scratch_width_ - kPaddedColumns * step.node.groups);
    }
    device_.multiply(product);
    activate(step, {product.y, product.outputs}, nullptr, constant(step.offsets.terms),
             dense.activation);
  }

  void queue(const Activate& operation, const Step& step) const {
    activate(step, operand(step), nullptr, nullptr, operation.activation);
  }

  void queue(const Affine& /*affine*/, const Step& step) const {
    activate(step, operand(step), constant(step.offsets.factors), constant(step.offsets.terms), {});
  }

  void queue(const Arithmetic& arithmetic, const Step& step) const {
    const Operand a = operand(step, 0);
    const Operand b = operand(step, 1);
    device_.launch(
        step.rows * step.width,
        ArithmeticArguments{a.values, a.width, b.values, b.width, step.y, step.rows, step.width,
                            static_cast<ArithmeticArguments::Kind>(arithmetic.kind)});
  }

  void queue(const Softmax& softmax, const Step& step) const {
    device_.launch(step.rows, SoftmaxArguments{operand(step).values, step.y, step.rows, step.width,
                                               softmax.logarithm});
  }

  void queue(const ArgMax& /*argmax*/, const Step& step) const {
    const Operand x = operand(step);
    device_.launch(step.rows, ArgMaxArguments{x.values, step.y, step.rows, x.width});
  }

  void queue(const Fill& /*fill*/, const Step& step) const {
    copy({constant(step.offsets.factors), 0, nullptr, step.y, step.width, step.rows, step.width});
  }

  void queue(const Concat& /*concat*/, const Step& step) const {
    float* y = step.y;
    for (std::size_t i = 0; i < step.node.operands.size(); ++i) {
      const Operand x = operand(step, i);
      copy({x.values, x.width, nullptr, y, step.width, step.rows, x.width});
      y += x.width;
    }
  }

  void queue(const Select& /*select*/, const Step& step) const {
    const Operand x = operand(step);
    copy({x.values, x.width, constant(step.offsets.factors), step.y, step.width, step.rows,
          step.width});
  }

  void queue(const Reduce& reduce, const Step& step) const {
    const Operand x = operand(step);
    device_.launch(step.rows, ReduceArguments{x.values, step.y, step.rows, x.width,
                                              static_cast<ReduceArguments::Kind>(reduce.kind)});
  }

  void queue(const LayerNorm& norm, const Step& step) const {
    device_.launch(step.rows, LayerNormArguments{operand(step).values, step.y, step.rows,
                                                 step.width, norm.epsilon, norm.centred});
  }

  void queue(const Lookup& lookup, const Step& step) const {
    device_.launch(step.rows * step.width,
                   LookupArguments{operand(step).values, constant(step.offsets.factors),
                                   lookup.entries(), step.y, step.rows, step.width});
  }

  /// The matrices are too small for cuBLAS to gain anything.
  void queue(const Product& product, const Step& step) const {
    const Operand a = operand(step, 0);
    const Operand b = operand(step, 1);
    device_.launch(step.rows * step.width,
                   ArithmeticArguments{a.values, a.width, b.values, b.width, step.y, step.rows,
                                       step.width, ArithmeticArguments::Kind::kMultiply,
                                       static_cast<unsigned>(product.depth)});
  }

  void queue(const Input& /*uploaded*/, const Step& /*step*/) const {}

  const GpuModel& model_;
  const Device& device_;
  const JobSpec& job_;
  const Staging host_;
  const bool is_mapped_;
  const RowRange rows_;
  float* scratch_;
};

GpuModel::GpuModel(DeviceGraph graph)
    : graph_(std::move(graph)),
      scratch_width_(scratch_width(graph_)),
      scratch_columns_(scratch_columns(graph_)) {
  for (const DeviceNode& node : graph_.nodes()) offsets_.push_back(place_constants(node));
}

std::size_t GpuModel::place(std::span<const float> values) {
  const auto [place, is_new] = places_.try_emplace(values.data(), constant_floats_);
  if (is_new) {
    arrays_.push_back({values, constant_floats_});
    constant_floats_ += round_up(values.size(), kConstantAlignment);
  }
  return place->second;
}

std::size_t GpuModel::place_derived(std::vector<float> values) {
  return place(derived_arrays_.emplace_back(std::move(values)));
}

GpuModel::Offsets GpuModel::place_constants(const DeviceNode& node) {
  const Overloaded place_each{
      [&](const Dense& dense) {
        Offsets offsets{place(dense.weights), place(dense.bias)};
        if (dense.bias.size() == 1)
          offsets.padded_weights = place_derived(pad_with_zeros(dense.weights));
        return offsets;
      },
      [&](const Affine& affine) {
        return Offsets{place(affine.scale), place(affine.shift)};
      },
      [&](const Fill& fill) { return Offsets{place(fill.values)}; },
      [&](const Select& select) {
        return Offsets{place_derived({select.columns.begin(), select.columns.end()})};
      },
      [&](const Lookup& lookup) { return Offsets{place(lookup.table)}; },
      [](const auto& /*other*/) { return Offsets{}; },
  };
  return std::visit(place_each, node.operation);
}

std::size_t GpuModel::scratch_floats(std::size_t rows) const {
  return round_up(rows, kScratchRowMultiple) * scratch_width_;
}

void GpuModel::upload(const Device& device, DeviceArray memory) {
  constants_ = std::move(memory);
  for (const Array& array : arrays_) device.upload(array.values, constants_.data() + array.offset);
}

std::size_t GpuModel::staging_floats(std::size_t rows) const {
  return rows * Staging::bytes_per_row(graph_) / sizeof(float);
}

/// Half of a job goes to each stream, so that one half is copied while the other is computed. That
/// doubles the launches, which only pays if there is much to copy and much to compute.
std::size_t GpuModel::rows_for_side_stream(std::size_t rows) const {
  constexpr std::size_t kFewestRows = 64;
  constexpr std::size_t kFewestFloats = std::size_t{1} << 16;
  constexpr std::size_t kFewestWeightsPerFloat = 16;
  const bool pays = rows >= kFewestRows && staging_floats(rows) >= kFewestFloats &&
                    graph_.weights_per_row() >= kFewestWeightsPerFloat * staging_floats(1);
  return pays ? round_up(rows / 2, kScratchRowMultiple) : 0;
}

void GpuModel::queue(Device& device, const JobSpec& job, const HostRows& rows,
                     float* scratch) const {
  using Kind = HostRows::Kind;
  const auto queue_pass = [&](RowRange range) {
    const Pass pass(*this, device, job, rows, range, scratch);
    pass.upload();
    pass.compute();
    // A copy to pageable memory would spin until the products are done.
    if (rows.kind == Kind::kPageable) device.sleep_until_idle();
    pass.download();
  };
  const bool can_overlap = (rows.kind == Kind::kRegistered || rows.kind == Kind::kPinned) &&
                           !job.fast_path.has(FastOption::kGraphs);
  const std::size_t aside = can_overlap ? rows_for_side_stream(job.rows) : 0;
  if (aside > 0) {
    device.enter_side_stream();
    queue_pass({0, aside});
    device.leave_side_stream();
  }
  queue_pass({aside, job.rows - aside});
  if (aside > 0) device.join_side_stream();
}

}  // namespace denserun::cuda

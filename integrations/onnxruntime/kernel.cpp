#include "kernel.hpp"

#include <algorithm>
#include <span>

#include "support/axes.hpp"
#include "support/text.hpp"

namespace denserun::ort {
namespace {

/// The sizes of the axes that count rows.
using RowAxes = std::vector<std::size_t>;

/// How a tensor holds its rows: each in `slices` pieces, with the same piece of all rows together.
struct Layout {
  RowAxes rows;
  std::size_t slices = 1;

  [[nodiscard]] bool is_plain(const RowAxes& all) const {
    return slices == 1 && axes::product(rows) == axes::product(all);
  }
};

std::size_t slices_of(const TensorSpec& spec) {
  return axes::product(std::span(spec.row_shape).first(spec.source_row_axis));
}

std::vector<std::size_t> places_among(const std::vector<Ort::ConstValueInfo>& values,
                                      const std::vector<TensorSpec>& specs) {
  std::vector<std::size_t> places;
  for (const TensorSpec& spec : specs) {
    const auto found = std::ranges::find(values, spec.name, &Ort::ConstValueInfo::GetName);
    if (found == values.end()) throw std::logic_error("the fused node lacks " + quote(spec.name));
    places.push_back(found - values.begin());
  }
  return places;
}

Layout layout_of(Ort::ConstValue input, const TensorSpec& spec, std::size_t declared_rank) {
  ONNXTensorElementDataType type{};
  const std::int64_t* dims = nullptr;
  std::size_t rank = 0;
  Ort::ThrowOnError(
      Ort::GetApi().GetTensorElementTypeAndShapeDataReference(input, &type, &dims, &rank));
  RowAxes sizes(dims, dims + rank);
  const auto before = std::span(spec.row_shape).first(spec.source_row_axis);
  const auto after = std::span(spec.row_shape).subspan(spec.source_row_axis);
  if (rank != declared_rank || !std::ranges::equal(std::span(sizes).first(before.size()), before) ||
      !std::ranges::equal(std::span(sizes).last(after.size()), after)) {
    throw Error(ErrorCode::kInvalidArgument,
                cat(quote(spec.name), " has the shape ", axes::describe(sizes),
                    ", but its rows have the shape ", axes::describe(spec.row_shape), ", in ",
                    declared_rank, " axes"));
  }
  sizes.resize(sizes.size() - after.size());
  sizes.erase(sizes.begin(), sizes.begin() + std::ssize(before));
  return {std::move(sizes), slices_of(spec)};
}

/// Broadcasts `all` with `rows`, as NumPy does.
void stretch(RowAxes& all, const RowAxes& rows) {
  if (all.size() < rows.size()) all.insert(all.begin(), rows.size() - all.size(), 1);
  for (auto size = all.end() - std::ssize(rows); const std::size_t own : rows) {
    if (*size != own && *size != 1 && own != 1)
      throw Error(
          ErrorCode::kInvalidArgument,
          cat("rows of ", axes::describe(rows), " do not go with rows of ", axes::describe(all)));
    *size = own == 1 ? *size : own;
    ++size;
  }
}

/// The row of `from` that has the same coordinates as that row of `to`, but for axes of size one.
std::size_t matching_row(std::size_t row, const RowAxes& to, const RowAxes& from) {
  std::size_t match = 0;
  std::size_t stride = 1;
  for (auto target = to.rbegin(), source = from.rbegin();
       target != to.rend() && source != from.rend(); ++target, ++source) {
    match += (*source == 1 ? 0 : row % *target) * stride;
    row /= *target;
    stride *= *source;
  }
  return match;
}

void copy_rows(const float* source, const Layout& from, float* target, const Layout& to,
               const TensorSpec& spec) {
  const std::size_t slices = slices_of(spec);
  const std::size_t piece = spec.width() / slices;
  const auto offset = [&](const Layout& layout, std::size_t row, std::size_t slice) {
    return piece *
           (layout.slices == 1 ? row * slices + slice : slice * axes::product(layout.rows) + row);
  };
  for (std::size_t row = 0, rows = axes::product(to.rows); row < rows; ++row) {
    const std::size_t match = matching_row(row, to.rows, from.rows);
    for (std::size_t slice = 0; slice < slices; ++slice)
      std::copy_n(source + offset(from, match, slice), piece, target + offset(to, row, slice));
  }
}

Dims shape_of(const Part::Output& output, const TensorSpec& spec, const RowAxes& rows) {
  Dims dims = output.dims;
  std::size_t known = 1;
  for (const std::int64_t size : dims) known *= is_open(size) ? 1 : size;
  const std::size_t values = axes::product(rows) * spec.width();
  const bool has_one_open = std::ranges::count_if(dims, is_open) == 1;
  for (std::size_t axis = 0; axis < dims.size(); ++axis) {
    if (is_open(dims[axis]))
      dims[axis] = static_cast<std::int64_t>(has_one_open ? values / known : rows.at(axis));
  }
  if (std::accumulate(dims.begin(), dims.end(), std::size_t{1}, std::multiplies()) != values)
    throw Error(ErrorCode::kInvalidArgument,
                cat("the model declares a shape for ", quote(spec.name),
                    " that cannot hold rows of ", axes::describe(rows)));
  return dims;
}

/// One call's tensors. Nearly always the session can use ONNX Runtime's own memory.
class Call {
 public:
  void add_input(Ort::ConstValue value, const TensorSpec& spec, std::size_t rank) {
    inputs_.push_back({value.GetTensorData<float>(), layout_of(value, spec, rank), &spec});
    stretch(all_.rows, inputs_.back().layout.rows);
  }

  [[nodiscard]] RowAxes rows_of(const Part::Output& output) const {
    RowAxes rows;
    for (const std::size_t source : output.sources) stretch(rows, inputs_[source].layout.rows);
    return rows;
  }

  void add_output(Ort::UnownedValue value, RowAxes rows, const TensorSpec& spec) {
    outputs_.push_back(
        {value.GetTensorMutableData<float>(), {std::move(rows), slices_of(spec)}, &spec});
  }

  void run(const Session& session) {
    // An empty input leaves the other inputs' outputs with rows to be computed.
    const auto has_rows = [](const auto& tensor) { return axes::product(tensor.layout.rows) > 0; };
    if (std::ranges::none_of(outputs_, has_rows)) return;
    std::ranges::replace(all_.rows, 0, 1);
    std::vector<InputView> inputs;
    std::vector<OutputView> outputs;
    for (Tensor<const float>& input : inputs_) {
      inputs.emplace_back(view_of(input, false));
      if (!input.copy.empty() && has_rows(input))
        copy_rows(input.data, input.layout, input.copy.data(), all_, *input.spec);
    }
    for (Tensor<float>& output : outputs_)
      outputs.emplace_back(view_of(output, overlaps_an_input(output)));
    session.run(inputs, outputs);
    for (const Tensor<float>& output : outputs_) {
      if (!output.copy.empty())
        copy_rows(output.copy.data(), all_, output.data, output.layout, *output.spec);
    }
  }

 private:
  template <class Float>
  struct Tensor {
    Float* data;
    Layout layout;
    const TensorSpec* spec;
    std::vector<float> copy = {};

    [[nodiscard]] const float* end() const {
      return data + axes::product(layout.rows) * spec->width();
    }
  };

  /// As when a caller binds one buffer to a state and to the next.
  [[nodiscard]] bool overlaps_an_input(const Tensor<float>& output) const {
    return std::ranges::any_of(inputs_, [&](const Tensor<const float>& input) {
      return std::less<>()(input.data, output.end()) && std::less<>()(output.data, input.end());
    });
  }

  template <class Float>
  std::span<Float> view_of(Tensor<Float>& tensor, bool needs_copy) const {
    const std::size_t size = axes::product(all_.rows) * tensor.spec->width();
    if (!needs_copy && tensor.layout.is_plain(all_.rows)) return {tensor.data, size};
    tensor.copy.resize(size);
    return tensor.copy;
  }

  Layout all_;
  std::vector<Tensor<const float>> inputs_;
  std::vector<Tensor<float>> outputs_;
};

}  // namespace

Kernel::Kernel(Part part, Ort::ConstNode fused, std::shared_ptr<const Runtime> runtime,
               const std::string& name)
    : OrtNodeComputeInfo{kApiVersion},
      part_(std::move(part)),
      input_places_(places_among(fused.GetInputs(), part_.model.inputs())),
      output_places_(places_among(fused.GetOutputs(), part_.model.outputs())),
      runtime_(std::move(runtime)),
      session_(runtime_->open(part_.model, {name})) {
  CreateState = [](OrtNodeComputeInfo* self, OrtNodeComputeContext* /*context*/,
                   void** state) -> OrtStatus* {
    *state = static_cast<Kernel*>(self);
    return nullptr;
  };
  Compute = [](OrtNodeComputeInfo* /*self*/, void* state, OrtKernelContext* context) {
    return guarded(
        [&] { static_cast<const Kernel*>(state)->compute(Ort::KernelContext(context)); });
  };
  ReleaseState = [](OrtNodeComputeInfo* /*self*/, void* /*state*/) {};
}

void Kernel::compute(Ort::KernelContext context) const {
  Call call;
  for (std::size_t i = 0; i < input_places_.size(); ++i)
    call.add_input(context.GetInput(input_places_[i]), part_.model.inputs()[i],
                   part_.input_ranks[i]);
  for (std::size_t i = 0; i < output_places_.size(); ++i) {
    const TensorSpec& spec = part_.model.outputs()[i];
    RowAxes rows = call.rows_of(part_.outputs[i]);
    const Ort::UnownedValue value =
        context.GetOutput(output_places_[i], shape_of(part_.outputs[i], spec, rows));
    call.add_output(value, std::move(rows), spec);
  }
  call.run(session_);
}

}  // namespace denserun::ort

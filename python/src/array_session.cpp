#include "array_session.hpp"

#include <algorithm>
#include <vector>

namespace denserun::python {
namespace {

namespace nb = nanobind;

/// An array's memory, which stays in place while this lives.
class Buffer {
 public:
  Buffer() = default;
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { PyBuffer_Release(&view_); }

  /// Fails unless the array has aligned numbers of this machine's byte order, one after another:
  /// floats, or if `may_be_wide` int64s or doubles.
  std::optional<InputView> hold_for_reading(nb::handle array, bool may_be_wide) {
    if (PyObject_GetBuffer(array.ptr(), &view_, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT) != 0) {
      PyErr_Clear();
      return std::nullopt;
    }
    const std::string_view format = view_.format;
    if (format == "f") return view_as<float, InputView>();
    if (may_be_wide && format == "d") return view_as<double, InputView>();
    if (may_be_wide && (format == "l" || format == "q")) return view_as<std::int64_t, InputView>();
    return std::nullopt;
  }

  OutputView hold_for_writing(nb::handle array, ElementType type) {
    if (PyObject_GetBuffer(array.ptr(), &view_, PyBUF_WRITABLE) != 0) throw nb::python_error();
    if (type == ElementType::kInt64) return view_as<std::int64_t, OutputView>();
    return view_as<float, OutputView>();
  }

  [[nodiscard]] axes::Sizes shape() const {
    return {reinterpret_cast<const std::size_t*>(view_.shape),
            static_cast<std::size_t>(view_.ndim)};
  }

 private:
  template <class Element, class View>
  [[nodiscard]] View view_as() const {
    return {static_cast<Element*>(view_.buf),
            static_cast<std::size_t>(view_.len) / sizeof(Element)};
  }

  Py_buffer view_{};
};

template <class... Pieces>
[[noreturn]] void refuse(const TensorSpec& input, const Pieces&... complaint) {
  throw Error(ErrorCode::kInvalidArgument, cat("input ", quote(input.name), complaint...));
}

axes::Sizes leading_axes(const Buffer& array, const TensorSpec& spec) {
  if (const auto leading = axes::find_leading(array.shape(), spec.row_shape)) return *leading;
  refuse(spec, " has rows of shape ", axes::describe(spec.row_shape), ", but its array has shape ",
         axes::describe(array.shape()));
}

/// Those of the first input that has a row for each of the call's, if the others' pair with them.
axes::Sizes common_leading_axes(const std::vector<Buffer>& arrays,
                                const std::vector<TensorSpec>& specs) {
  const auto serves_all = [&](std::size_t i) {
    return specs[i].broadcasts && axes::product(leading_axes(arrays[i], specs[i])) == 1;
  };
  std::size_t leader = 0;
  while (leader + 1 < specs.size() && serves_all(leader)) ++leader;
  const axes::Sizes first = leading_axes(arrays[leader], specs[leader]);
  axes::Sizes layout = first;
  for (std::size_t i = leader + 1; i < specs.size(); ++i) {
    if (serves_all(i)) continue;
    const axes::Sizes own = leading_axes(arrays[i], specs[i]);
    if (axes::product(own) != axes::product(layout) || axes::conflict(own, layout)) {
      refuse(specs[i], " has its rows laid out as ", axes::describe(own),
             ", but an earlier input as ", axes::describe(layout));
    }
    if (own.size() > layout.size()) layout = own;
  }
  return first;
}

}  // namespace

ArraySession::ArraySession(const Model& model, Session session)
    : inputs_(model.inputs()), outputs_(model.outputs()), session_(std::move(session)) {
  const nb::module_ numpy = nb::module_::import_("numpy");
  ndarray_ = numpy.attr("ndarray");
  empty_ = numpy.attr("empty");
  float32_ = numpy.attr("dtype")("float32");
  int64_ = numpy.attr("dtype")("int64");
}

nb::object ArraySession::make_array(axes::Sizes leading, const TensorSpec& spec) const {
  nb::tuple_builder shape(leading.size() + spec.row_shape.size());
  for (const std::size_t size : leading) shape.put(size);
  for (const std::size_t size : spec.row_shape) shape.put(size);
  return empty_(shape.commit(), spec.type == ElementType::kInt64 ? int64_ : float32_);
}

nb::object ArraySession::run(const nb::tuple& arrays, std::optional<double> timeout_seconds) const {
  const Deadline deadline =
      timeout_seconds ? limit_after(std::chrono::duration<double>(*timeout_seconds)) : std::nullopt;
  if (arrays.size() != inputs_.size()) return nb::none();

  std::vector<Buffer> buffers(inputs_.size() + outputs_.size());
  auto buffer = buffers.begin();
  std::vector<InputView> inputs;
  for (const nb::handle array : arrays) {
    // A subclass may mean more than its buffer says, as a masked array does.
    if (!array.type().is(ndarray_)) return nb::none();
    const bool may_be_wide = inputs_[inputs.size()].exact_type != ElementType::kFloat32;
    const std::optional<InputView> view = buffer++->hold_for_reading(array, may_be_wide);
    if (!view) return nb::none();
    inputs.push_back(*view);
  }

  const axes::Sizes leading = common_leading_axes(buffers, inputs_);
  nb::tuple_builder results(outputs_.size());
  std::vector<OutputView> outputs;
  for (const TensorSpec& spec : outputs_) {
    const nb::object array = make_array(leading, spec);
    outputs.push_back(buffer++->hold_for_writing(array, spec.type));
    results.put(array);
  }

  const Outcome outcome = [&] {
    const WithoutGil released(deadline);
    return session_->run(inputs, outputs, deadline);
  }();
  return nb::make_tuple(results.commit(), outcome.gpu_rows, outcome.cpu_rows, outcome.degraded,
                        outcome.verified, outcome.late);
}

}  // namespace denserun::python

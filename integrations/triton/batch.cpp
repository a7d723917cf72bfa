#include "batch.hpp"

#include <algorithm>
#include <cstring>

#include "common/answer.hpp"
#include "support/axes.hpp"
#include "support/time.hpp"

namespace denserun::triton {
namespace {

using Shape = std::vector<std::size_t>;

void require_host_memory(Memory memory, const std::string& name) {
  if (memory == Memory::kGpu)
    reject(quote(name), " is in a GPU's memory, which would be lost with that GPU; use the host's");
}

/// One input of one request.
class InputTensor {
 public:
  InputTensor(Request* request, const TensorSpec& spec) : spec_(spec) {
    check(TRITONBACKEND_RequestInput(request, spec.name.c_str(), &input_));
    const std::int64_t* sizes = nullptr;
    std::uint32_t rank = 0;
    check(
        TRITONBACKEND_InputProperties(input_, nullptr, &type_, &sizes, &rank, &bytes_, &buffers_));
    shape_.assign(sizes, sizes + rank);
  }

  [[nodiscard]] Shape row_axes() const {
    const std::optional<axes::Sizes> leading = axes::find_leading(shape_, spec_.row_shape);
    if (!leading)
      reject("input ", quote(spec_.name), " has the shape ", axes::describe(shape_),
             ", but its rows have the shape ", axes::describe(spec_.row_shape));
    return {leading->begin(), leading->end()};
  }

  /// REQUIRES: it has a type that the configuration may give.
  [[nodiscard]] Values values() const {
    if (type_ == DataType::kFloat32) return read<float>();
    if (type_ == DataType::kFloat64) return read<double>();
    if (type_ == DataType::kInt64) return read<std::int64_t>();
    const std::vector<std::int32_t> narrow = read<std::int32_t>();
    return std::vector<std::int64_t>(narrow.begin(), narrow.end());
  }

 private:
  template <class Element>
  [[nodiscard]] std::vector<Element> read() const {
    if (bytes_ != axes::product(shape_) * sizeof(Element))
      reject("input ", quote(spec_.name), " has ", count_of(bytes_, "byte"),
             ", which does not fit its shape ", axes::describe(shape_));
    std::vector<Element> values(bytes_ / sizeof(Element));
    std::span rest = std::as_writable_bytes(std::span(values));
    for (std::uint32_t i = 0; i < buffers_; ++i) {
      const void* buffer = nullptr;
      std::uint64_t size = 0;
      Memory memory = Memory::kHost;
      std::int64_t memory_id = 0;
      check(TRITONBACKEND_InputBuffer(input_, i, &buffer, &size, &memory, &memory_id));
      require_host_memory(memory, spec_.name);
      size = std::min(size, rest.size());
      std::copy_n(static_cast<const std::byte*>(buffer), size, rest.begin());
      rest = rest.subspan(size);
    }
    return values;
  }

  const TensorSpec& spec_;
  Input* input_ = nullptr;
  DataType type_{};
  Shape shape_;
  std::uint64_t bytes_ = 0;
  std::uint32_t buffers_ = 0;
};

/// A request on its way through a batch.
struct Exchange {
  Request* request;
  Response* response = nullptr;
  Owned<Failure> failure = {};
  Shape row_axes = {1};
  std::vector<Values> inputs = {};

  [[nodiscard]] std::size_t rows() const { return axes::product(row_axes); }
};

void read_inputs(Exchange& exchange, const Model& model) {
  bool has_rows = false;
  for (const TensorSpec& spec : model.inputs()) {
    const InputTensor input(exchange.request, spec);
    const Shape own = input.row_axes();
    exchange.inputs.push_back(input.values());
    if (spec.broadcasts && axes::product(own) == 1) continue;
    if (has_rows &&
        (axes::product(own) != exchange.rows() || axes::conflict(own, exchange.row_axes)))
      reject("the rows of input ", quote(spec.name), " are laid out as ", axes::describe(own),
             ", but an earlier one's as ", axes::describe(exchange.row_axes));
    if (!std::exchange(has_rows, true)) exchange.row_axes = own;
  }
}

/// Triton has seen to it that each input has the same type in every request.
std::vector<Values> join_inputs(std::span<Exchange* const> batch, const Model& model) {
  std::vector<Values> joined;
  for (std::size_t i = 0; i < model.inputs().size(); ++i) {
    const auto join_as = [&]<class Vector>(const Vector& /*first*/) {
      Vector all;
      for (const Exchange* exchange : batch) {
        const Vector& own = std::get<Vector>(exchange->inputs[i]);
        // A row that broadcasts is repeated.
        const std::size_t end = all.size() + exchange->rows() * model.inputs()[i].width();
        while (all.size() < end) all.insert(all.end(), own.begin(), own.end());
      }
      joined.emplace_back(std::move(all));
    };
    std::visit(join_as, batch[0]->inputs[i]);
  }
  return joined;
}

void write_output(const Exchange& exchange, const TensorSpec& spec, const Values& values,
                  std::size_t first_row) {
  std::vector<std::int64_t> shape(exchange.row_axes.begin(), exchange.row_axes.end());
  shape.insert(shape.end(), spec.row_shape.begin(), spec.row_shape.end());
  const bool is_integer = spec.type == ElementType::kInt64;
  Output* output = nullptr;
  check(TRITONBACKEND_ResponseOutput(exchange.response, &output, spec.name.c_str(),
                                     is_integer ? DataType::kInt64 : DataType::kFloat32,
                                     shape.data(), static_cast<std::uint32_t>(shape.size())));
  const std::size_t row_bytes = spec.width() * (is_integer ? sizeof(std::int64_t) : sizeof(float));
  const std::string_view bytes =
      bytes_in(values).substr(first_row * row_bytes, exchange.rows() * row_bytes);
  void* buffer = nullptr;
  Memory memory = Memory::kHost;
  std::int64_t memory_id = 0;
  check(TRITONBACKEND_OutputBuffer(output, &buffer, bytes.size(), &memory, &memory_id));
  require_host_memory(memory, spec.name);
  std::ranges::copy(bytes, static_cast<char*>(buffer));
}

void write_answer(const Exchange& exchange, const Model& model, const Answer& answer,
                  std::size_t first_row) {
  check(TRITONBACKEND_ResponseSetStringParameter(exchange.response, "processor",
                                                 processor_of(answer.outcome)));
  check(TRITONBACKEND_ResponseSetBoolParameter(exchange.response, "degraded",
                                               answer.outcome.degraded));
  for (std::uint32_t i = 0; i < get(TRITONBACKEND_RequestOutputCount, exchange.request); ++i) {
    const char* name = nullptr;
    check(TRITONBACKEND_RequestOutputName(exchange.request, i, &name));
    const std::size_t index =
        std::ranges::find(model.outputs(), name, &TensorSpec::name) - model.outputs().begin();
    write_output(exchange, model.outputs().at(index), answer.outputs[index], first_row);
  }
}

/// Throws before it has touched any response.
void answer_together(std::span<Exchange* const> batch, const Placement& placement) {
  std::size_t rows = 0;
  for (const Exchange* exchange : batch) rows += exchange->rows();
  const Answer answer =
      answer_rows(placement.session, placement.model, join_inputs(batch, placement.model), rows);
  placement.metrics.count(answer.outcome);
  std::size_t first_row = 0;
  for (Exchange* exchange : batch) {
    exchange->failure =
        failure_of([&] { write_answer(*exchange, placement.model, answer, first_row); });
    first_row += exchange->rows();
  }
}

void answer_all(std::span<Exchange* const> batch, const Placement& placement) {
  if (batch.empty()) return;
  const Owned<Failure> failure = failure_of([&] { answer_together(batch, placement); });
  if (!failure) return;
  const FailureCode code = TRITONSERVER_ErrorCode(failure.get());
  for (Exchange* exchange : batch) {
    // One request's values must not cost the others their answers.
    if (code == FailureCode::kInvalidArgument && batch.size() > 1) {
      answer_all({&exchange, 1}, placement);
    } else {
      exchange->failure.reset(
          TRITONSERVER_ErrorNew(code, TRITONSERVER_ErrorMessage(failure.get())));
    }
  }
}

std::uint64_t nanoseconds_now() {
  return steady_now().time_since_epoch() / std::chrono::nanoseconds(1);
}

}  // namespace

void execute(Instance* instance, const Placement& placement, std::span<Request* const> requests) {
  const std::uint64_t start = nanoseconds_now();
  std::vector<Exchange> exchanges(requests.size());
  std::vector<Exchange*> batch;
  batch.reserve(requests.size());
  // Nothing throws from here on, for Triton would then release the requests too.
  std::size_t rows = 0;
  for (std::size_t i = 0; i < requests.size(); ++i) {
    Exchange& exchange = exchanges[i];
    exchange.request = requests[i];
    exchange.failure = failure_of([&] {
      check(TRITONBACKEND_ResponseNew(&exchange.response, exchange.request));
      read_inputs(exchange, placement.model);
      batch.push_back(&exchange);
      rows += exchange.rows();
    });
  }

  const std::uint64_t compute_start = nanoseconds_now();
  answer_all(batch, placement);
  const std::uint64_t end = nanoseconds_now();

  ignore(TRITONBACKEND_ModelInstanceReportBatchStatistics(instance, rows, start, compute_start, end,
                                                          end));
  for (const auto& [request, response, failure, row_axes, inputs] : exchanges) {
    ignore(TRITONBACKEND_ModelInstanceReportStatistics(instance, request, !failure, start,
                                                       compute_start, end, end));
    if (response != nullptr)
      ignore(TRITONBACKEND_ResponseSend(response, kFinalResponse, failure.get()));
    ignore(TRITONBACKEND_RequestRelease(request, kReleaseAll));
  }
}

}  // namespace denserun::triton

#include "model/batch.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "denserun/error.hpp"
#include "model/description.hpp"
#include "support/text.hpp"

namespace denserun {
namespace {

template <class... Pieces>
[[noreturn]] void refuse(const Pieces&... complaint) {
  throw Error(ErrorCode::kInvalidArgument, cat(complaint...));
}

std::size_t width_of(const Graph& graph, const Port& port) {
  return graph.nodes()[port.value].width;
}

struct Bytes {
  std::uintptr_t begin;
  std::size_t size;
};

const void* start_of(const InputView& view) { return view.untyped_data(); }
const void* start_of(const OutputView& view) { return view.data(); }

Bytes bytes_of(const auto& view) {
  return {reinterpret_cast<std::uintptr_t>(start_of(view)),
          view.size() * (view.type() == ElementType::kFloat32 ? sizeof(float) : sizeof(double))};
}

bool overlap(Bytes a, Bytes b) { return a.begin < b.begin + b.size && b.begin < a.begin + a.size; }

bool is_one_for_all(const Port& port, std::size_t values) {
  return port.spec.broadcasts && values == port.spec.width();
}

template <class View>
void check_sizes(const Graph& graph, std::string_view kind, const std::vector<Port>& ports,
                 std::span<const View> views, std::size_t rows) {
  for (std::size_t i = 0; i < views.size(); ++i) {
    const std::string& name = ports[i].spec.name;
    const std::size_t width = width_of(graph, ports[i]);
    if (views[i].size() != rows * width && !is_one_for_all(ports[i], views[i].size())) {
      refuse(kind, ' ', quote(name), " has ", count_of(views[i].size(), "value"), ", but ",
             count_of(rows, "row"), " of ", width, " would be ", rows * width);
    }
    if (start_of(views[i]) == nullptr && rows > 0) refuse(kind, ' ', quote(name), " is null");
  }
}

template <class View>
void check_apart(const Port& output, Bytes bytes, const std::vector<Port>& ports,
                 std::span<const View> views) {
  for (std::size_t i = 0; i < views.size(); ++i) {
    if (overlap(bytes, bytes_of(views[i]))) {
      refuse("output ", quote(output.spec.name), " overlaps ", quote(ports[i].spec.name),
             " in memory; a retry would read what it had overwritten");
    }
  }
}

}  // namespace

std::int64_t to_index(float value) {
  return std::abs(value) < 0x1p62F ? static_cast<std::int64_t>(value) : -1;
}

void check_view_counts(const Graph& graph, std::size_t inputs, std::size_t outputs) {
  if (inputs == graph.inputs().size() && outputs == graph.outputs().size()) return;
  refuse("the model has ", count_of(graph.inputs().size(), "input"), " and ",
         count_of(graph.outputs().size(), "output"), ", but the call has ", inputs, " and ",
         outputs);
}

std::size_t count_rows(const Graph& graph, std::span<const InputView> inputs) {
  if (inputs.size() != graph.inputs().size()) {
    refuse("the model has ", count_of(graph.inputs().size(), "input"), ", but the call has ",
           inputs.size());
  }
  std::size_t first = 0;
  while (first + 1 < inputs.size() && is_one_for_all(graph.inputs()[first], inputs[first].size()))
    ++first;
  const Port& port = graph.inputs()[first];
  const std::size_t width = width_of(graph, port);
  if (inputs[first].size() % width != 0) {
    refuse("input ", quote(port.spec.name), " has ", count_of(inputs[first].size(), "value"),
           ", which is not a whole number of rows of ", width);
  }
  const std::size_t rows = inputs[first].size() / width;
  check_sizes(graph, "input", graph.inputs(), inputs, rows);
  return rows;
}

Batch::Batch(const Graph& graph, std::span<const InputView> inputs,
             std::span<const OutputView> outputs)
    : graph_(graph), inputs_(inputs), outputs_(outputs) {
  check_view_counts(graph, inputs.size(), outputs.size());
  rows_ = count_rows(graph, inputs);
  check_sizes(graph, "output", graph.outputs(), outputs, rows_);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const Port& port = graph.outputs()[i];
    if (outputs[i].type() != port.spec.type) {
      refuse("output ", quote(port.spec.name), " is ", name_of(port.spec.type),
             ", but its view is ", name_of(outputs[i].type()));
    }
    check_apart(port, bytes_of(outputs[i]), graph.inputs(), inputs);
    check_apart(port, bytes_of(outputs[i]), graph.outputs(), outputs.first(i));
  }
}

std::span<const float> Batch::input(std::size_t index, RowRange range) const {
  const std::size_t width = width_of(graph_, graph_.inputs()[index]);
  return {inputs_[index].data() + range.first * width, range.count * width};
}

void Batch::store(std::size_t index, RowRange range, const float* values) const {
  const std::size_t width = width_of(graph_, graph_.outputs()[index]);
  const OutputView& view = outputs_[index];
  const float* end = values + range.count * width;
  if (view.type() == ElementType::kFloat32) {
    std::copy(values, end, static_cast<float*>(view.data()) + range.first * width);
  } else {
    auto* indices = static_cast<std::int64_t*>(view.data());
    std::transform(values, end, indices + range.first * width, to_index);
  }
}

}  // namespace denserun

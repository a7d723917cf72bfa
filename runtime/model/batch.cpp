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

Bytes bytes_of(const InputView& view) {
  return {reinterpret_cast<std::uintptr_t>(view.data()), view.size() * sizeof(float)};
}

Bytes bytes_of(const OutputView& view) {
  const bool wide = view.type() == ElementType::kInt64;
  return {reinterpret_cast<std::uintptr_t>(view.data()),
          view.size() * (wide ? sizeof(std::int64_t) : sizeof(float))};
}

bool overlap(Bytes a, Bytes b) { return a.begin < b.begin + b.size && b.begin < a.begin + a.size; }

template <class View>
void check_sizes(const Graph& graph, std::string_view kind, const std::vector<Port>& ports,
                 std::span<const View> views, std::size_t rows) {
  for (std::size_t i = 0; i < views.size(); ++i) {
    const std::string& name = ports[i].spec.name;
    const std::size_t width = width_of(graph, ports[i]);
    if (views[i].size() != rows * width) {
      refuse(kind, ' ', quote(name), " has ", count_of(views[i].size(), "value"), ", but ",
             count_of(rows, "row"), " of ", width, " would be ", rows * width);
    }
    if (views[i].data() == nullptr && rows > 0) refuse(kind, ' ', quote(name), " is null");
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

/// A failing GPU can put anything where an index belongs, and converting that would be undefined.
std::int64_t to_index(float value) {
  return std::abs(value) < 0x1p62F ? static_cast<std::int64_t>(value) : -1;
}

}  // namespace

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
  const Port& first = graph.inputs().front();
  const std::size_t width = width_of(graph, first);
  if (inputs[0].size() % width != 0) {
    refuse("input ", quote(first.spec.name), " has ", count_of(inputs[0].size(), "value"),
           ", which is not a whole number of rows of ", width);
  }
  const std::size_t rows = inputs[0].size() / width;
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

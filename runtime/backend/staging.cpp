#include "backend/staging.hpp"

#include <stdexcept>

namespace denserun {

Staging::Staging(std::span<float> memory, const DeviceGraph& graph, std::size_t rows)
    : memory_(memory), graph_(graph), all_rows_(rows), rows_{0, rows} {
  if (rows > memory.size_bytes() / bytes_per_row(graph)) {
    throw std::length_error("the rows do not fit in the staging memory");
  }
}

std::size_t Staging::bytes_per_row(const DeviceGraph& graph) {
  return (total_width(graph.inputs()) + total_width(graph.outputs())) * sizeof(float);
}

Staging Staging::part(RowRange rows) const {
  Staging result = *this;
  result.rows_ = {rows_.first + rows.first, rows.count};
  return result;
}

std::span<float> Staging::input(std::size_t index) const { return find(graph_.inputs(), index, 0); }

std::span<float> Staging::output(std::size_t index) const {
  return find(graph_.outputs(), index, total_width(graph_.inputs()));
}

std::span<float> Staging::find(const std::vector<Port>& ports, std::size_t index,
                               std::size_t column) const {
  for (std::size_t i = 0; i < index; ++i) column += graph_.width(ports[i].value);
  const std::size_t width = graph_.width(ports[index].value);
  return memory_.subspan(column * all_rows_ + rows_.first * width, rows_.count * width);
}

}  // namespace denserun

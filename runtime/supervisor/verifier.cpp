#include "supervisor/verifier.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include "model/reference.hpp"

namespace denserun {
namespace {

/// Relative to the row's largest value. Ordinary rounding stays well within it.
constexpr float kPlainAgreement = 2e-5F;

bool plainly_agree(std::span<const float> gpu, const float* cpu, ElementType type) {
  float largest = 0;
  for (const float value : std::span(cpu, gpu.size())) {
    if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
  }
  const float tolerance = type == ElementType::kInt64 ? 0 : kPlainAgreement * largest;
  return std::equal(gpu.begin(), gpu.end(), cpu, [&](float a, float b) {
    return std::abs(a - b) <= tolerance || a == b || (std::isnan(a) && std::isnan(b));
  });
}

}  // namespace

Verifier::Verifier(const CpuModel& cpu, std::span<const InputView> inputs, std::size_t first_row,
                   const Staging& answers)
    : cpu_(cpu),
      inputs_(inputs),
      first_row_(first_row),
      answers_(answers),
      block_(cpu, inputs, cpu.block_rows()) {}

bool Verifier::accepts(RowRange rows) {
  for (std::size_t first = rows.first; first < rows.end(); first += cpu_.block_rows()) {
    const std::size_t count = std::min(cpu_.block_rows(), rows.end() - first);
    block_.compute({first_row_ + first, count});
    for (std::size_t i = 0; i < count; ++i) {
      if (!accepts_row(first + i, i)) return false;
    }
  }
  return true;
}

bool Verifier::accepts_row(std::size_t row, std::size_t row_in_block) const {
  const Graph& graph = cpu_.graph();
  std::optional<ReferenceRow> reference;
  for (std::size_t i = 0; i < graph.outputs().size(); ++i) {
    const Port& output = graph.outputs()[i];
    const std::size_t width = graph.width(output.value);
    const std::span<const float> answer = answers_.output(i).subspan(row * width, width);
    if (plainly_agree(answer, block_.output(i) + row_in_block * width, output.spec.type)) continue;
    if (!reference) reference.emplace(graph, inputs_, first_row_ + row);
    if (!reference->admits(i, answer)) return false;
  }
  return true;
}

}  // namespace denserun

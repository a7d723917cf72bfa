#include "supervisor/verifier.hpp"

#include <algorithm>
#include <cmath>

#include "model/reference.hpp"

namespace denserun {
namespace {

/// Relative to the row's largest value. Ordinary rounding stays well within it.
constexpr float kPlainAgreement = 2e-5F;

bool plainly_agree(std::span<const float> gpu, std::span<const float> cpu, ElementType type) {
  float largest = 0;
  for (const float value : cpu) {
    if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
  }
  const float tolerance = type == ElementType::kInt64 ? 0 : kPlainAgreement * largest;
  return std::ranges::equal(gpu, cpu, [&](float a, float b) {
    return std::abs(a - b) <= tolerance || a == b || (std::isnan(a) && std::isnan(b));
  });
}

}  // namespace

Verifier::Verifier(const CpuModel& cpu, std::span<const InputView> inputs, std::size_t first_row,
                   const Staging& answers)
    : cpu_(cpu),
      graph_(cpu.graph()),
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

bool Verifier::accepts_row(std::size_t row, std::size_t row_in_block) {
  const std::size_t outputs = graph_.outputs().size();
  bool agrees = true;
  for (std::size_t i = 0; agrees && i < outputs; ++i) {
    agrees = plainly_agree(gpu_answer(i, row), cpu_answer(i, row_in_block),
                           graph_.outputs()[i].spec.type);
  }
  if (agrees) return true;
  if (!rounding_explains(row)) return false;
  for (std::size_t i = 0; i < outputs; ++i)
    std::ranges::copy(cpu_answer(i, row_in_block), gpu_answer(i, row).begin());
  return true;
}

bool Verifier::rounding_explains(std::size_t row) {
  for (const auto trials : {ReferenceRow::Trials::kFew, ReferenceRow::Trials::kAll}) {
    const ReferenceRow reference(graph_, inputs_, first_row_ + row, trials);
    bool admitted = true;
    for (std::size_t i = 0; admitted && i < graph_.outputs().size(); ++i)
      admitted = reference.admits(i, gpu_answer(i, row));
    if (!admitted) continue;
    if (!reference.is_decided()) ++undecided_rows_;
    return true;
  }
  return false;
}

std::span<float> Verifier::gpu_answer(std::size_t output, std::size_t row) const {
  const std::size_t width = graph_.width(graph_.outputs()[output].value);
  return answers_.output(output).subspan(row * width, width);
}

std::span<const float> Verifier::cpu_answer(std::size_t output, std::size_t row_in_block) const {
  const std::size_t width = graph_.width(graph_.outputs()[output].value);
  return {block_.output(output) + row_in_block * width, width};
}

}  // namespace denserun

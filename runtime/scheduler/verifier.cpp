#include "scheduler/verifier.hpp"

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

Verifier::Verifier(const CpuModel& cpu, std::span<const InputView> inputs, RowRange rows,
                   std::span<const std::size_t> picks)
    : cpu_(cpu),
      graph_(cpu.graph()),
      picks_(picks),
      inputs_(inputs),
      rows_(rows),
      block_(cpu, inputs, std::min(rows.count, cpu.block_rows())) {
  compute_block(0);
}

void Verifier::compute_block(std::size_t first) {
  block_.compute({rows_.first + first, std::min(cpu_.block_rows(), rows_.count - first)});
}

bool Verifier::accepts(const Staging& answers) {
  for (std::size_t row = 0; row < rows_.count; ++row) {
    if (row > 0 && row % cpu_.block_rows() == 0) compute_block(row);
    if (!accepts_row(answers, row)) return false;
  }
  return true;
}

std::size_t Verifier::checked_rows() const {
  return picks_.empty() ? rows_.count : rows_.count - undecided_rows_;
}

bool Verifier::accepts_row(const Staging& answers, std::size_t row) {
  bool agrees = true;
  for (std::size_t i = 0; agrees && i < graph_.answer_count(); ++i) {
    agrees = plainly_agree(gpu_answer(answers, i, row), cpu_answer(i, row),
                           graph_.outputs()[i].spec.type);
  }
  if (!agrees && !rounding_explains(answers, row)) return false;
  // Whether the row has an answer at all is for the CPU's values to show.
  for (std::size_t i = agrees ? graph_.answer_count() : 0; i < graph_.outputs().size(); ++i)
    std::ranges::copy(cpu_answer(i, row), gpu_answer(answers, i, row).begin());
  return true;
}

bool Verifier::rounding_explains(const Staging& answers, std::size_t row) {
  for (const auto trials : {ReferenceRow::Trials::kFew, ReferenceRow::Trials::kAll}) {
    const ReferenceRow reference(graph_, inputs_, rows_.first + row, trials);
    bool admitted = true;
    for (std::size_t i = 0; admitted && i < graph_.answer_count(); ++i)
      admitted = reference.admits(i, gpu_answer(answers, i, row));
    if (!admitted) continue;
    if (!reference.is_decided()) ++undecided_rows_;
    return true;
  }
  return false;
}

std::span<float> Verifier::gpu_answer(const Staging& answers, std::size_t output,
                                      std::size_t row) const {
  const std::size_t width = graph_.width(graph_.outputs()[output].value);
  return answers.output(output).subspan((picks_.empty() ? row : picks_[row]) * width, width);
}

std::span<const float> Verifier::cpu_answer(std::size_t output, std::size_t row) const {
  const std::size_t width = graph_.width(graph_.outputs()[output].value);
  return {block_.output(output) + row % cpu_.block_rows() * width, width};
}

}  // namespace denserun

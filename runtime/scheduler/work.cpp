#include "scheduler/work.hpp"

#include <algorithm>

#include "model/repeated_samples.hpp"

namespace denserun {

void KnownAnswers::stage(const Staging& staging) const {
  for (std::size_t i = 0; i < samples_.inputs.size(); ++i)
    fill_with(samples_.inputs[i], staging.input(i));
  // An earlier test's answers must not pass for this one's.
  for (std::size_t i = 0; i < samples_.expected.size(); ++i) {
    std::ranges::fill(staging.output(i), std::numeric_limits<float>::lowest());
  }
}

bool KnownAnswers::take(const Staging& staging) {
  for (std::size_t i = 0; i < samples_.expected.size(); ++i) {
    std::size_t index = 0;
    for (const float value : staging.output(i)) {
      if (!samples_.accepts(i, index, value)) return false;
      if (++index == samples_.expected[i].size()) index = 0;
    }
  }
  return true;
}

void BatchRows::stage(const Staging& staging) const {
  for (std::size_t i = 0; i < batch_.inputs.size(); ++i) {
    const std::span<float> rows = staging.input(i);
    std::copy_n(floats_in(batch_.inputs[i]) + first_row_ * (rows.size() / staging.rows()),
                rows.size(), rows.begin());
  }
}

void BatchRows::prepare(std::size_t rows, bool check_all) {
  verifier_.reset();
  const ServedModel& model = replica_.model;
  std::optional<std::size_t> pick;
  if (!check_all && verify_ != VerifyMode::kAll) {
    if (verify_ == VerifyMode::kOff) return;
    pick = replica_.sampler.pick(rows, replica_.cost.typical(rows),
                                 model.cpu_cost.typical(std::min(rows, Sampler::kRowsPerChunk)));
    if (!pick) return;
  }
  if (pick && rows > Sampler::kRowsPerChunk) {
    picked_ = replica_.picked_rows.borrow(replica_.model.graph());
    picked_->gather(batch_.inputs, first_row_, {0, *pick, rows - 1});
    verifier_.emplace(model.cpu, picked_->inputs(), RowRange{0, Sampler::kRowsPerChunk},
                      picked_->positions());
  } else {
    verifier_.emplace(model.cpu, batch_.inputs, RowRange{first_row_, rows});
  }
}

bool BatchRows::take(const Staging& staging) {
  if (verifier_ && !verifier_->accepts(staging)) return false;
  for (std::size_t i = 0; i < replica_.model.graph().outputs().size(); ++i) {
    const std::span<const float> rows = staging.output(i);
    std::ranges::copy(rows,
                      floats_in(batch_.outputs[i]) + first_row_ * (rows.size() / staging.rows()));
  }
  delivered_rows_ = staging.rows();
  checked_rows_ = verifier_ ? verifier_->checked_rows() : 0;
  return true;
}

}  // namespace denserun

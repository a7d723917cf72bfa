#include "supervisor/work.hpp"

#include <algorithm>

#include "supervisor/verifier.hpp"

namespace denserun {

void KnownAnswers::stage(const Staging& staging) {
  for (std::size_t i = 0; i < samples_.inputs.size(); ++i) {
    const std::vector<float>& rows = samples_.inputs[i];
    for (std::span<float> rest = staging.input(i); !rest.empty();) {
      const std::size_t count = std::min(rows.size(), rest.size());
      std::copy_n(rows.begin(), count, rest.begin());
      rest = rest.subspan(count);
    }
  }
  // An earlier test's answers must not pass for this one's.
  for (std::size_t i = 0; i < samples_.expected.size(); ++i) {
    std::ranges::fill(staging.output(i), std::numeric_limits<float>::lowest());
  }
}

bool KnownAnswers::take(const Staging& staging, bool /*distrust*/) {
  for (std::size_t i = 0; i < samples_.expected.size(); ++i) {
    std::size_t index = 0;
    for (const float value : staging.output(i)) {
      if (!samples_.accepts(i, index, value)) return false;
      if (++index == samples_.expected[i].size()) index = 0;
    }
  }
  return true;
}

void CallerRows::stage(const Staging& staging) {
  for (std::size_t i = 0; i < batch_.inputs().size(); ++i) {
    std::ranges::copy(batch_.input(i, {first_row_, staging.rows()}), staging.input(i).begin());
  }
}

bool CallerRows::take(const Staging& staging, bool distrust) {
  if (!check(staging, distrust || check_all_ || model_.rules.verify == VerifyMode::kAll)) {
    return false;
  }
  for (std::size_t i = 0; i < model_.graph().outputs().size(); ++i) {
    batch_.store(i, {first_row_, staging.rows()}, staging.output(i).data());
  }
  delivered_rows_ = staging.rows();
  return true;
}

bool CallerRows::check(const Staging& staging, bool check_all) {
  const std::size_t rows = staging.rows();
  const bool sampling = !check_all && model_.rules.verify == VerifyMode::kSample;
  const std::optional<std::size_t> pick = sampling ? model_.sampler.pick(rows) : std::nullopt;
  if (!check_all && !pick) return true;

  Verifier verifier(model_.cpu, batch_.inputs(), first_row_, staging);
  const bool every_row = check_all || rows <= Sampler::kRowsPerChunk;
  const bool right = every_row ? verifier.accepts({0, rows})
                               : verifier.accepts({0, 1}) && verifier.accepts({*pick, 1}) &&
                                     verifier.accepts({rows - 1, 1});
  if (right) checked_rows_ = every_row ? rows : Sampler::kRowsPerChunk - verifier.undecided_rows();
  return right;
}

}  // namespace denserun

#pragma once

#include <cstdint>
#include <variant>
#include <vector>

#include "model/batch.hpp"
#include "model/model_file.hpp"

namespace denserun {

/// Fills `values` with `pattern`, again and again.
void fill_with(std::span<const float> pattern, std::span<float> values);

/// A model's sample rows, repeated to any number, with room for the answers. It refers to `file`.
class RepeatedSamples {
 public:
  RepeatedSamples(const ModelFile& file, std::size_t rows);
  RepeatedSamples(const RepeatedSamples&) = delete;
  RepeatedSamples& operator=(const RepeatedSamples&) = delete;

  [[nodiscard]] Batch batch() const { return {file_.graph, input_views_, output_views_}; }

  /// Whether the answers are the known ones.
  [[nodiscard]] bool are_right() const;

 private:
  const ModelFile& file_;
  std::vector<std::vector<float>> inputs_;
  std::vector<std::variant<std::vector<float>, std::vector<std::int64_t>>> outputs_;
  std::vector<InputView> input_views_;
  std::vector<OutputView> output_views_;
};

}  // namespace denserun

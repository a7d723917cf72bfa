#include "model/repeated_samples.hpp"

#include <algorithm>

namespace denserun {

void fill_with(std::span<const float> pattern, std::span<float> values) {
  while (!values.empty()) {
    const std::size_t count = std::min(pattern.size(), values.size());
    std::copy_n(pattern.begin(), count, values.begin());
    values = values.subspan(count);
  }
}

RepeatedSamples::RepeatedSamples(const ModelFile& file, std::size_t rows)
    : file_(file), outputs_(file.graph.outputs().size()) {
  for (const std::vector<float>& pattern : file.samples.inputs) {
    fill_with(pattern, inputs_.emplace_back(pattern.size() / file.samples.rows * rows));
  }
  input_views_.assign(inputs_.begin(), inputs_.end());
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    const TensorSpec& spec = file.graph.outputs()[i].spec;
    if (spec.type == ElementType::kInt64) outputs_[i] = std::vector<std::int64_t>();
    const auto make_room = [&](auto& values) {
      values.resize(rows * spec.width());
      output_views_.emplace_back(values);
    };
    std::visit(make_room, outputs_[i]);
  }
}

bool RepeatedSamples::are_right() const {
  const Samples& samples = file_.samples;
  for (std::size_t output = 0; output < outputs_.size(); ++output) {
    const auto are_accepted = [&](const auto& values) {
      for (std::size_t i = 0; i < values.size(); ++i) {
        const std::size_t index = i % samples.expected[output].size();
        if (!samples.accepts(output, index, static_cast<float>(values[i]))) return false;
      }
      return true;
    };
    if (!std::visit(are_accepted, outputs_[output])) return false;
  }
  return true;
}

}  // namespace denserun

#pragma once

// Calls whose types are known only at run time, as a server's are.

#include <string_view>
#include <variant>
#include <vector>

#include "denserun/runtime.hpp"
#include "support/input_values.hpp"

namespace denserun {

/// An output has one of the types that an input may have.
using Values = InputValues;

inline std::size_t size_of(const Values& values) {
  return std::visit([](const auto& each) { return each.size(); }, values);
}

inline std::string_view bytes_in(const Values& values) {
  const auto view = [](const auto& each) {
    return std::string_view(reinterpret_cast<const char*>(each.data()),
                            each.size() * sizeof each[0]);
  };
  return std::visit(view, values);
}

/// The Open Inference Protocol's name for it.
inline const char* datatype_of(ElementType type) {
  return type == ElementType::kFloat32 ? "FP32" : type == ElementType::kInt64 ? "INT64" : "FP64";
}

inline const char* processor_of(const Outcome& outcome) {
  return outcome.gpu_rows == 0 ? "cpu" : outcome.cpu_rows == 0 ? "gpu" : "both";
}

struct Answer {
  std::vector<Values> outputs;
  Outcome outcome;
};

/// `inputs` are in the model's order, with `rows` rows unless they broadcast. Throws Error.
inline Answer answer_rows(const Session& session, const Model& model,
                          const std::vector<Values>& inputs, std::size_t rows,
                          Deadline deadline = {}) {
  std::vector<InputView> input_views;
  for (const Values& input : inputs)
    std::visit([&](const auto& values) { input_views.emplace_back(values); }, input);
  Answer answer;
  answer.outputs.reserve(model.outputs().size());
  std::vector<OutputView> output_views;
  const auto add_output = [&]<class Vector>(Vector values) {
    output_views.emplace_back(std::get<Vector>(answer.outputs.emplace_back(std::move(values))));
  };
  for (const TensorSpec& spec : model.outputs()) {
    spec.type == ElementType::kInt64 ? add_output(std::vector<std::int64_t>(rows * spec.width()))
                                     : add_output(std::vector<float>(rows * spec.width()));
  }
  answer.outcome = session.run(input_views, output_views, deadline);
  return answer;
}

}  // namespace denserun

#pragma once

#include "testing/onnx_writer.hpp"

namespace denserun::testing {

/// Runs a model with one input and one output on the CPU.
void check_output(const Model& model, const std::vector<float>& input,
                  const std::vector<float>& expected);
void check_unsupported(const OnnxWriter& file, std::string_view part);
void check_malformed(const OnnxWriter& file, std::string_view part);

}  // namespace denserun::testing

#include "testing/onnx_checks.hpp"

#include "denserun/runtime.hpp"
#include "testing/checks.hpp"

namespace denserun::testing {

void check_output(const Model& model, const std::vector<float>& input,
                  const std::vector<float>& expected) {
  std::vector<float> output(expected.size());
  std::vector<std::int64_t> integers(expected.size());
  const bool is_float = model.outputs()[0].type == ElementType::kFloat32;
  Runtime(Policy().set("gpu.mode=off"))
      .open(model)
      .run(input, is_float ? OutputView(output) : OutputView(integers));
  for (std::size_t i = 0; i < output.size(); ++i) {
    CHECK((is_float ? output[i] : static_cast<float>(integers[i])) == doctest::Approx(expected[i]));
  }
}

void check_unsupported(const OnnxWriter& file, std::string_view part) {
  check_error(ErrorCode::kUnsupportedModel, part, [&] { static_cast<void>(file.load()); });
}

void check_malformed(const OnnxWriter& file, std::string_view part) {
  check_error(ErrorCode::kBadModel, part, [&] { static_cast<void>(file.load()); });
}

}  // namespace denserun::testing

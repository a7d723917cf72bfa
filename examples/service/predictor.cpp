#include "predictor.hpp"

#include <nlohmann/json.hpp>
#include <variant>

namespace service {
namespace {

using Json = nlohmann::json;
using Values = std::variant<std::vector<float>, std::vector<std::int64_t>>;

[[noreturn]] void reject(const std::string& complaint) {
  throw denserun::Error(denserun::ErrorCode::kInvalidArgument, complaint);
}

Json parse(const std::string& request) try {
  return Json::parse(request);
} catch (const Json::exception& error) {
  reject(std::string("the request is not JSON: ") + error.what());
}

std::vector<float> read_input(const Json& request, const denserun::TensorSpec& spec) {
  const std::string place = "inputs." + spec.name;
  if (!request.contains("inputs") || !request["inputs"].contains(spec.name))
    reject(place + " is missing");
  const Json& rows = request["inputs"][spec.name];
  if (!rows.is_array()) reject(place + " must be a list of rows");

  std::vector<float> values;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const Json& row = rows[i];
    if (!row.is_array() || row.size() != spec.width() ||
        !std::all_of(row.begin(), row.end(), std::mem_fn(&Json::is_number))) {
      reject(place + '[' + std::to_string(i) + "] must be a list of " +
             std::to_string(spec.width()) + " numbers");
    }
    for (const Json& value : row) values.push_back(value.get<float>());
  }
  return values;
}

Values make_output(const denserun::TensorSpec& spec, std::size_t rows) {
  const std::size_t size = rows * spec.width();
  if (spec.type == denserun::ElementType::kInt64) return std::vector<std::int64_t>(size);
  return std::vector<float>(size);
}

template <class Value>
Json to_rows(const std::vector<Value>& values, std::size_t width) {
  Json rows = Json::array();
  for (auto row = values.begin(); row != values.end(); row += width)
    rows.push_back(Json::array_t(row, row + width));
  return rows;
}

/// Names and parse errors may hold bytes that are not UTF-8.
std::string to_text(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace

Predictor::Predictor(const denserun::Runtime& runtime, const std::filesystem::path& model_file)
    : model_(denserun::Model::load(model_file)),
      session_(runtime.open(model_, {model_file.stem()})) {}

std::string Predictor::predict(const std::string& request) const {
  const Json parsed = parse(request);
  std::vector<std::vector<float>> inputs;
  for (const auto& spec : model_.inputs()) inputs.push_back(read_input(parsed, spec));

  const std::size_t rows = inputs[0].size() / model_.inputs()[0].width();
  std::vector<Values> outputs;
  for (const auto& spec : model_.outputs()) outputs.push_back(make_output(spec, rows));

  std::vector<denserun::OutputView> output_views;
  for (Values& output : outputs)
    std::visit([&](auto& values) { output_views.emplace_back(values); }, output);
  const denserun::Outcome outcome =
      session_.run(std::vector<denserun::InputView>(inputs.begin(), inputs.end()), output_views);

  Json reply{{"gpu_rows", outcome.gpu_rows},
             {"cpu_rows", outcome.cpu_rows},
             {"degraded", outcome.degraded}};
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const denserun::TensorSpec& spec = model_.outputs()[i];
    reply["outputs"][spec.name] =
        std::visit([&](const auto& values) { return to_rows(values, spec.width()); }, outputs[i]);
  }
  return to_text(reply);
}

std::string error_json(const std::string& message) { return to_text({{"error", message}}); }

}  // namespace service

#include <algorithm>

#include "protocol/call_limits.hpp"
#include "protocol/inference.hpp"
#include "protocol/tensors.hpp"
#include "support/json.hpp"

namespace denserun::server {
namespace {

Values read_rows(const ParsedJson& request, const TensorSpec& spec) {
  const std::string place = "inputs." + spec.name;
  const ParsedJson& rows = member(member(request, "inputs"), spec.name);
  if (rows.is_null()) reject(place, " is missing");
  if (!rows.is_array()) reject(place, " must be a list of rows");
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const ParsedJson& row = rows[i];
    if (!row.is_array() || row.size() != spec.width() ||
        !std::all_of(row.begin(), row.end(), std::mem_fn(&ParsedJson::is_number))) {
      reject(place, '[', i, "] must be a list of ", spec.width(), " numbers");
    }
  }
  return read_json_values(rows, spec);
}

Json to_rows(const auto& values, std::size_t width) {
  Json rows = Json::array();
  for (auto row = values.begin(); row != values.end(); row += width)
    rows.push_back(Json::array_t(row, row + width));
  return rows;
}

}  // namespace

Reply predict(const OpenModel& model, const Request& request, const Options& options) {
  const ParsedJson parsed = parse_body(request.body);
  std::vector<Values> inputs;
  std::size_t rows = 0;
  for (const TensorSpec& spec : model.model.inputs())
    rows = std::max(rows, size_of(inputs.emplace_back(read_rows(parsed, spec))) / spec.width());
  const auto [outputs, outcome] =
      run_rows(*model.session, model.model, inputs, rows, limits_for(request, options));

  Json reply{{"cpu_rows", outcome.cpu_rows},
             {"degraded", outcome.degraded},
             {"gpu_rows", outcome.gpu_rows}};
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const TensorSpec& spec = model.model.outputs()[i];
    reply["outputs"][spec.name] =
        std::visit([&](const auto& values) { return to_rows(values, spec.width()); }, outputs[i]);
  }
  return {Status::kOk, to_line(reply) + '\n'};
}

}  // namespace denserun::server

#include "protocol/call_limits.hpp"
#include "protocol/infer_request.hpp"
#include "protocol/inference.hpp"
#include "protocol/metadata.hpp"
#include "support/axes.hpp"
#include "support/json.hpp"

namespace denserun::server {
namespace {

Json describe_outcome(const Outcome& outcome) {
  return {{"processor", processor_of(outcome)},
          {"gpu_rows", outcome.gpu_rows},
          {"cpu_rows", outcome.cpu_rows},
          {"degraded", outcome.degraded},
          {"late", outcome.late}};
}

Json describe_output(const TensorSpec& spec, std::vector<std::size_t> shape, const Values& values,
                     bool is_binary) {
  shape.insert(shape.end(), spec.row_shape.begin(), spec.row_shape.end());
  Json tensor{{"name", spec.name}, {"datatype", datatype_of(spec.type)}, {"shape", shape}};
  if (is_binary) {
    tensor["parameters"]["binary_data_size"] = bytes_in(values).size();
  } else {
    tensor["data"] = std::visit([](const auto& each) { return Json(each); }, values);
  }
  return tensor;
}

}  // namespace

Reply infer(const OpenModel& model, const Request& request, const Options& options) {
  const InferRequest asked = read_infer_request(request, model.model);
  const Answer answer =
      run_rows(*model.session, model.model, asked.inputs, axes::product(asked.row_axes),
               limits_for(request, options, asked.timeout));

  Json head{{"model_name", model.name}, {"model_version", kModelVersion}};
  if (asked.id) head["id"] = *asked.id;
  head["parameters"] = describe_outcome(answer.outcome);
  for (const auto [index, is_binary] : asked.outputs) {
    head["outputs"].push_back(describe_output(model.model.outputs()[index], asked.row_axes,
                                              answer.outputs[index], is_binary));
  }

  Reply reply{Status::kOk, to_line(head)};
  for (const auto [index, is_binary] : asked.outputs) {
    if (!is_binary) continue;
    reply.json_length = reply.json_length.value_or(reply.body.size());
    reply.content_type = "application/octet-stream";
    reply.body += bytes_in(answer.outputs[index]);
  }
  return reply;
}

}  // namespace denserun::server

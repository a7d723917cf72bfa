#include "import/onnx_import.hpp"

#include <algorithm>
#include <exception>
#include <unordered_set>

#include "import/onnx_translation.hpp"
#include "model/fusion.hpp"
#include "model/refusal.hpp"

namespace denserun {
namespace onnx {
namespace {

constexpr std::int64_t kOldestOpset = 6;

void choose_outputs(ModelProto& model, const std::vector<std::string>& chosen) {
  std::vector<std::string_view> names;
  names.reserve(model.outputs.size());
  for (const ValueInfoProto& output : model.outputs) names.push_back(output.name);
  std::vector<ValueInfoProto> kept;
  for (const std::size_t i : find_outputs(names, chosen)) kept.push_back(model.outputs[i]);
  model.outputs = std::move(kept);
}

/// Drops the nodes and initializers that no output needs, and the inputs that are initializers.
void prune(ModelProto& model) {
  std::unordered_set<std::string_view> initializers;
  for (const TensorProto& tensor : model.initializers) initializers.insert(tensor.name);
  std::erase_if(model.inputs, [&](const auto& input) { return initializers.contains(input.name); });

  std::unordered_set<std::string_view> needed;
  for (const ValueInfoProto& output : model.outputs) needed.insert(output.name);
  const auto is_needed = [&](std::string_view name) {
    return !name.empty() && needed.contains(name);
  };
  std::vector<NodeProto> kept;
  for (; !model.nodes.empty(); model.nodes.pop_back()) {
    NodeProto& node = model.nodes.back();
    if (std::ranges::none_of(node.outputs, is_needed)) continue;
    needed.insert(node.inputs.begin(), node.inputs.end());
    kept.push_back(std::move(node));
  }
  std::ranges::reverse(kept);
  model.nodes = std::move(kept);
  std::erase_if(model.initializers, [&](const auto& tensor) { return !is_needed(tensor.name); });
}

/// A model of scikit-learn's operators alone may name no opset for the others.
void check_opset(const ModelProto& model) {
  const auto is_standard = [](const NodeProto& node) { return is_default_domain(node.domain); };
  if (!model.nodes.empty() && std::ranges::none_of(model.nodes, is_standard)) return;
  if (model.opset == 0) malformed("the ONNX file names no opset; it may be cut short");
  if (model.opset < kOldestOpset) {
    unsupported("ONNX opset ", model.opset, " is older than ", kOldestOpset, "; export it again");
  }
}

void check_inputs(const ModelProto& model) {
  if (model.inputs.empty()) unsupported("the ONNX graph has no input");
  require_within(model.inputs.size(), kMaxPorts, "inputs");
  for (const ValueInfoProto& input : model.inputs) {
    if (input.dims.empty())
      unsupported("input ", quote(input.name), " declares no shape, or is a scalar");
    require_within(input.dims.size(), kMaxRank, "axes in a tensor");
  }
}

/// The file does not say which axes are rows: (batch, 28, 28) may be images to flatten or time
/// steps to score, and (5) may be five rows or one. These are the numbers of leading axes to try,
/// smallest rows first.
std::vector<std::size_t> ways_to_count_rows(const std::vector<ValueInfoProto>& inputs) {
  std::vector<std::size_t> ways{1};
  bool after_unit_axis = false;
  for (std::size_t axis = 1;; ++axis) {
    const auto shares_axis = [&](const ValueInfoProto& input) {
      return axis + 1 < input.dims.size() && input.dims[axis] == inputs[0].dims[axis];
    };
    if (!std::ranges::all_of(inputs, shares_axis)) break;
    // An axis of size one is a channel, with which a row begins, unless an open axis follows.
    after_unit_axis = after_unit_axis || inputs[0].dims[axis] == 1;
    if (!after_unit_axis || inputs[0].dims[axis] <= 0) ways.insert(ways.begin(), axis + 1);
  }
  const auto may_be_one_row = [](const ValueInfoProto& input) {
    return input.dims[0] == 1 || (input.dims.size() == 1 && input.dims[0] > 0);
  };
  const auto is_list = [](const ValueInfoProto& input) { return input.dims.size() == 1; };
  if (std::ranges::all_of(inputs, may_be_one_row) && std::ranges::any_of(inputs, is_list))
    ways.push_back(0);
  return ways;
}

/// Of the ways that fail, the one that got furthest explains the refusal.
Imported translate(const ModelProto& model, const ModelFolder& folder) {
  Initializers initializers(model, folder);
  std::exception_ptr refusal;
  std::size_t furthest = 0;
  for (const std::size_t leading : ways_to_count_rows(model.inputs)) {
    Translation translation(model, folder, initializers, leading);
    try {
      return translation.run();
    } catch (const Error&) {
      if (translation.progress() < furthest) continue;
      furthest = translation.progress();
      refusal = std::current_exception();
    }
  }
  std::rethrow_exception(refusal);
}

}  // namespace
}  // namespace onnx

Imported import_onnx(std::string_view bytes, const onnx::ModelFolder& folder,
                     const std::vector<std::string>& outputs) {
  onnx::ModelProto model = onnx::parse_model(bytes);
  if (model.outputs.empty()) malformed("the ONNX file has no graph with outputs");
  if (!outputs.empty()) onnx::choose_outputs(model, outputs);
  onnx::prune(model);
  onnx::check_opset(model);
  onnx::check_inputs(model);
  return onnx::translate(model, folder);
}

}  // namespace denserun

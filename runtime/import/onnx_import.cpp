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
/// The newest whose operators have been compared with their translations.
constexpr std::int64_t kNewestOpset = 29;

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
    needed.insert(node.reads.begin(), node.reads.end());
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
  const bool has_axes =
      std::ranges::any_of(model.inputs, [](const auto& input) { return !input.dims.empty(); });
  for (const ValueInfoProto& input : model.inputs) {
    if (!input.has_shape || !has_axes)
      unsupported("input ", quote(input.name), " declares no shape, or is a scalar");
    require_within(input.dims.size(), kMaxRank, "axes in a tensor");
  }
}

/// Of the ways that fail, the one that got furthest explains the refusal.
Imported translate(const ModelProto& model, const ModelFolder& folder) {
  Initializers initializers(model, folder);
  Error refusal(ErrorCode::kUnsupportedModel, "");
  std::size_t furthest = 0;
  for (const RowLayout& rows : ways_to_count_rows(model)) {
    Translation translation(model, folder, initializers, rows);
    try {
      return translation.run();
    } catch (const Error& error) {
      if (translation.progress() < furthest) continue;
      furthest = translation.progress();
      refusal = error;
    }
  }
  const std::string advice =
      refusal.code() == ErrorCode::kUnsupportedModel ? advise_on_open_axes(model) : "";
  throw Error(refusal.code(), cat(refusal.what(), advice.empty() ? "" : "; ", advice));
}

}  // namespace
}  // namespace onnx

Imported import_onnx(std::string_view bytes, const onnx::ModelFolder& folder,
                     const LoadOptions& options) {
  onnx::ModelProto model = onnx::parse_model(bytes);
  if (model.outputs.empty()) malformed("the ONNX file has no graph with outputs");
  if (!options.outputs.empty()) onnx::choose_outputs(model, options.outputs);
  onnx::prune(model);
  onnx::check_opset(model);
  onnx::check_inputs(model);
  onnx::fix_axes(model, options.dims);
  Imported imported = onnx::translate(model, folder);
  if (model.opset > onnx::kNewestOpset) {
    imported.notes.push_back(
        cat("ONNX opset ", model.opset,
            " is newer than this denserun, so its operators are read as in opset ",
            onnx::kNewestOpset));
  }
  return imported;
}

}  // namespace denserun

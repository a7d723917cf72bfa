#include "import/onnx_import.hpp"

#include <algorithm>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "import/onnx_operators.hpp"
#include "model/fusion.hpp"
#include "model/refusal.hpp"

namespace denserun {
namespace onnx {
namespace {

constexpr std::int64_t kOldestOpset = 6;

using Names = std::unordered_set<std::string_view>;
using Symbols = std::unordered_map<std::string_view, Symbol>;

/// Drops the nodes and initializers that no output needs, and the inputs that are initializers.
void prune(ModelProto& model) {
  Names initializers;
  for (const TensorProto& tensor : model.initializers) initializers.insert(tensor.name);
  std::erase_if(model.inputs, [&](const auto& input) { return initializers.contains(input.name); });

  Names needed;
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

void require_known_operators(const ModelProto& model) {
  std::set<std::string> unknown;
  for (const NodeProto& node : model.nodes) {
    if (find_translator(node) != nullptr) continue;
    const std::string domain = is_default_domain(node.domain) ? "" : cat(node.domain, '.');
    unknown.insert(printable(cat(domain, node.op_type)));
  }
  if (!unknown.empty()) unsupported("unsupported ONNX operators: ", join(unknown, ", "));
  if (model.opset == 0) malformed("the ONNX file names no opset; it may be cut short");
  if (model.opset < kOldestOpset) {
    unsupported("ONNX opset ", model.opset, " is older than ", kOldestOpset, "; export it again");
  }
}

/// The most axes that could count rows: all but the last, as far as the inputs agree on them.
std::size_t most_leading_axes(const std::vector<ValueInfoProto>& inputs) {
  std::size_t leading = 1;
  const auto shares_next_axis = [&](const ValueInfoProto& input) {
    return leading + 1 < input.dims.size() && input.dims[leading] == inputs[0].dims[leading];
  };
  while (std::ranges::all_of(inputs, shares_next_axis)) ++leading;
  return leading;
}

/// One attempt to read the model as row-wise.
class Translation {
 public:
  Translation(const ModelProto& model, const ModelFolder& folder, Symbols initializers)
      : model_(model), folder_(folder), symbols_(std::move(initializers)) {}

  /// Treats the first `leading` axes of every input as rows.
  Graph run(std::size_t leading) {
    for (const ValueInfoProto& input : model_.inputs) add_input(input, leading);
    for (const NodeProto& node : model_.nodes) add_node(node);
    for (const ValueInfoProto& output : model_.outputs) add_output(output.name);
    return fuse(graph_);
  }

  /// How far run() got.
  [[nodiscard]] std::size_t progress() const { return symbols_.size(); }

 private:
  void add_input(const ValueInfoProto& input, std::size_t leading) {
    const std::string name = quote(input.name);
    if (input.type != DataType::kFloat) unsupported("input ", name, " is not a tensor of float32");
    if (input.dims.empty()) unsupported("input ", name, " declares no batch axis");
    TensorSpec spec{std::string(input.name), ElementType::kFloat32, {}};
    for (std::size_t axis = leading; axis < input.dims.size(); ++axis) {
      if (input.dims[axis] <= 0)
        unsupported("axis ", axis, " of input ", name, " has no fixed size");
      spec.row_shape.push_back(static_cast<std::size_t>(input.dims[axis]));
    }
    Rows rows{graph_.add_input(spec), input.dims, spec.row_shape};
    rows.leading.resize(leading);
    symbols_[input.name] = rows;
  }

  void add_node(const NodeProto& node) try {
    if (node.outputs.size() != 1) malformed("it must have exactly one output");
    NodeContext context{node, {}, model_.opset, folder_, graph_};
    for (const std::string_view name : node.inputs) {
      context.inputs.push_back(name.empty() ? Symbol() : find(name));
    }
    symbols_[node.outputs[0]] = find_translator(node)(context);
  } catch (const Error& error) {
    const std::string_view name = node.name.empty() ? node.outputs[0] : node.name;
    throw Error(error.code(), cat(node.op_type, " node ", quote(name), ": ", error.what()));
  }

  void add_output(std::string_view name) {
    const auto* rows = std::get_if<Rows>(&find(name));
    if (rows == nullptr) unsupported("output ", quote(name), " does not depend on any input");
    graph_.add_output({std::string(name), rows->type, rows->row_shape}, rows->value);
  }

  const Symbol& find(std::string_view name) const {
    const auto found = symbols_.find(name);
    if (found == symbols_.end()) malformed(quote(name), " is used before anything defines it");
    return found->second;
  }

  const ModelProto& model_;
  const ModelFolder& folder_;
  Symbols symbols_;
  Graph graph_;
};

/// The file does not say which axes are rows: (batch, 28, 28) may be images to flatten or time
/// steps to score. So the smallest rows are tried first, and the attempt that got furthest explains
/// a refusal.
Graph translate(const ModelProto& model, const ModelFolder& folder) {
  Symbols initializers;
  for (const TensorProto& tensor : model.initializers) {
    initializers[tensor.name] = std::make_shared<Constant>(decode_constant(tensor, folder));
  }
  std::exception_ptr refusal;
  std::size_t furthest = 0;
  for (std::size_t leading = most_leading_axes(model.inputs); leading > 0; --leading) {
    Translation translation(model, folder, initializers);
    try {
      return translation.run(leading);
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

Graph import_onnx(std::string_view bytes, const onnx::ModelFolder& folder) {
  onnx::ModelProto model = onnx::parse_model(bytes);
  onnx::prune(model);
  if (model.outputs.empty()) malformed("the ONNX file has no graph with outputs");
  if (model.inputs.empty()) unsupported("the ONNX graph has no input");
  onnx::require_known_operators(model);
  return onnx::translate(model, folder);
}

}  // namespace denserun

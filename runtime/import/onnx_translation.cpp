#include "import/onnx_translation.hpp"

#include <algorithm>

#include "model/fusion.hpp"
#include "model/refusal.hpp"

namespace denserun::onnx {
namespace {

/// A node may take long to fail, and the first failure of an operator is all that is reported.
constexpr std::size_t kMostFailuresPerOperator = 8;

const Translator* find_in(std::span<const Translator> table, std::string_view op_type) {
  const auto found = std::ranges::find(table, op_type, &Translator::op_type);
  return found == table.end() ? nullptr : &*found;
}

const Translator* find_translator(const NodeProto& node) {
  if (node.domain == "ai.onnx.ml") return find_in(classical_operators(), node.op_type);
  if (!is_default_domain(node.domain)) return nullptr;
  for (const auto table : {elementwise_operators(), layer_operators(), shape_operators()}) {
    if (const Translator* found = find_in(table, node.op_type)) return found;
  }
  return nullptr;
}

/// The size that the inputs declare for each leading axis, or 0 where it is open.
std::vector<std::int64_t> declared_row_counts(const ModelProto& model, std::size_t leading) {
  if (leading == 0) return {1};
  std::vector<std::int64_t> counts(leading, 1);
  for (const ValueInfoProto& input : model.inputs) {
    for (std::size_t axis = 0; axis < leading; ++axis) {
      if (counts[axis] <= 1 && input.dims[axis] != 1)
        counts[axis] = std::max<std::int64_t>(input.dims[axis], 0);
    }
  }
  return counts;
}

/// Arithmetic on narrow or unsigned integers wraps around, which floats do not.
void require_cast_if_narrow(const ValueInfoProto& input, const ModelProto& model) {
  using enum DataType;
  if (is_real(input.type) || input.type == kInt32 || input.type == kInt64 || input.type == kBool)
    return;
  for (const NodeProto& node : model.nodes) {
    if (node.op_type == "Cast" || std::ranges::count(node.inputs, input.name) == 0) continue;
    unsupported("input ", quote(input.name),
                " holds narrow or unsigned integers, which only Cast may read, and not ",
                printable(node.op_type));
  }
}

bool compares_other_floats(const ModelProto& model, const Graph& graph) {
  const auto casts_to_other_float = [](const NodeProto& node) {
    const auto to = node.attributes.find("to");
    if (node.op_type != "Cast" || to == node.attributes.end() || to->second.integers.empty())
      return false;
    const auto type = static_cast<DataType>(to->second.integers[0]);
    return is_real(type) && type != DataType::kFloat;
  };
  const auto compares = [](const Node& node) {
    const auto* arithmetic = std::get_if<Arithmetic>(&node.operation);
    return arithmetic != nullptr && arithmetic->is_comparison();
  };
  return std::ranges::any_of(model.nodes, casts_to_other_float) &&
         std::ranges::any_of(graph.nodes(), compares);
}

std::string blame(const NodeProto& node, const Error& error) {
  const auto named = std::ranges::find_if(node.outputs, [](auto name) { return !name.empty(); });
  return cat(node.op_type, " node ", quote(node.name.empty() ? *named : node.name), ": ",
             error.what());
}

}  // namespace

Initializers::Initializers(const ModelProto& model, const ModelFolder& folder) : folder_(folder) {
  for (const TensorProto& tensor : model.initializers) entries_[tensor.name] = {&tensor, {}};
}

const Symbol* Initializers::find(std::string_view name) {
  const auto found = entries_.find(name);
  if (found == entries_.end()) return nullptr;
  auto& [stored, decoded] = found->second;
  if (stored->type == DataType::kString) decoded = &stored->texts;
  if (std::holds_alternative<std::monostate>(decoded)) {
    // Many tensors may name the same bytes of an external file.
    require_within(decoded_values_, kMaxWeights, "values in its tensors");
    decoded_values_ += decoded.emplace<Tensor>(decode_constant(*stored, folder_)).count();
  }
  return &decoded;
}

Translation::Translation(const ModelProto& model, const ModelFolder& folder,
                         Initializers& initializers, std::size_t leading)
    : model_(model),
      folder_(folder),
      initializers_(initializers),
      leading_(leading),
      graph_(declared_row_counts(model, leading)) {}

Imported Translation::run() {
  for (const ValueInfoProto& input : model_.inputs) add_input(input);
  for (const NodeProto& node : model_.nodes) add_node(node);
  if (!spoiled_.empty()) refuse();
  for (const ValueInfoProto& output : model_.outputs) add_output(output.name);
  if (compares_other_floats(model_, graph_.graph())) {
    notes_.emplace_back(
        "the model casts to float16 or float64, which run as float32, so a comparison of values "
        "that are very close may come out otherwise");
  }
  return {fuse(graph_.graph()), notes_};
}

void Translation::add_input(const ValueInfoProto& input) {
  const std::string name = quote(input.name);
  if (!is_real(input.type) && !is_integer(input.type))
    unsupported("input ", name, " is not a tensor of numbers");
  require_cast_if_narrow(input, model_);
  // Where the inputs are a single row, only a matrix has an axis for it.
  const std::size_t row_axes = leading_ == 0 && input.dims.size() > 1 ? 1 : leading_;
  Shape leading;
  Shape row;
  for (std::size_t axis = 0; axis < input.dims.size(); ++axis) {
    const std::int64_t size = input.dims[axis];
    if (axis >= row_axes) {
      if (size <= 0) unsupported("axis ", axis, " of input ", name, " has no fixed size");
      row.push_back({size});
      continue;
    }
    leading.push_back(graph_.row_count(axis));
    if (size > 1 && size != graph_.declared(leading.back())) {
      unsupported("input ", name, " declares ", size, " rows, unlike the inputs before it");
    }
  }
  const Tensor::Type type = is_real(input.type) ? Tensor::Type::kReal : Tensor::Type::kInteger;
  symbols_[input.name] = graph_.add_input(std::string(input.name), type, leading, row);
  ++progress_;
}

void Translation::add_node(const NodeProto& node) {
  const auto spoil = [&] {
    for (const std::string_view name : node.outputs) {
      if (!name.empty()) spoiled_.insert(name);
    }
  };
  const bool is_spoiled =
      std::ranges::any_of(node.inputs, [&](auto name) { return spoiled_.contains(name); });
  const Translator* translator = find_translator(node);
  if (translator != nullptr && failures_[node.op_type] == kMostFailuresPerOperator) return spoil();
  if (is_spoiled || translator == nullptr) spoil();
  try {
    if (translator != nullptr) {
      translate(node, *translator);
    } else {
      const std::string domain = is_default_domain(node.domain) ? "" : cat(node.domain, '.');
      unknown_operators_.insert(printable(cat(domain, node.op_type)));
    }
  } catch (const MixesRows& error) {
    ++failures_[node.op_type];
    obstacles_.emplace(node.op_type, blame(node, error));
    spoil();
    // Its input has the rows where its output would, which is enough to judge the nodes after it.
    symbols_[node.outputs[0]] = find(node.inputs[0]);
  } catch (const Error& error) {
    if (spoiled_.empty() && error.code() != ErrorCode::kUnsupportedModel)
      throw Error(error.code(), blame(node, error));
    ++failures_[node.op_type];
    if (!is_spoiled) obstacles_.emplace(node.op_type, blame(node, error));
    spoil();
  }
  if (obstacles_.empty()) ++progress_;
}

void Translation::translate(const NodeProto& node, const Translator& translator) {
  NodeContext context{node, {}, model_.opset, folder_, graph_, notes_};
  for (const std::string_view name : node.inputs) {
    if (spoiled_.contains(name) && !symbols_.contains(name)) return;
    context.inputs.push_back(name.empty() ? Symbol() : find(name));
  }
  Tensors outputs = translator.translate(context);
  for (std::size_t i = 0; i < node.outputs.size(); ++i) {
    if (node.outputs[i].empty()) continue;
    if (i >= outputs.size()) unsupported("its output ", i, " is not supported");
    symbols_[node.outputs[i]] = std::move(outputs[i]);
  }
}

void Translation::add_output(std::string_view name) try {
  const auto* tensor = std::get_if<Tensor>(&find(name));
  if (tensor == nullptr) unsupported("it holds text");
  graph_.add_output(std::string(name), for_any_batch(graph_, *tensor));
  ++progress_;
} catch (const Error& error) {
  throw Error(error.code(), cat("output ", quote(name), ": ", error.what()));
}

const Symbol& Translation::find(std::string_view name) {
  if (const auto found = symbols_.find(name); found != symbols_.end()) return found->second;
  const Symbol* initializer = initializers_.find(name);
  if (initializer == nullptr) malformed(quote(name), " is used before anything defines it");
  if (const auto* tensor = std::get_if<Tensor>(initializer)) graph_.earn(tensor->count());
  return symbols_[name] = *initializer;
}

void Translation::refuse() const {
  std::vector<std::string> reasons;
  if (!unknown_operators_.empty())
    reasons.push_back("unsupported ONNX operators: " + join(unknown_operators_, ", "));
  for (const auto& [op_type, reason] : obstacles_) reasons.push_back(reason);

  std::vector<std::string_view> usable;
  for (const ValueInfoProto& output : model_.outputs) {
    const auto found = symbols_.find(output.name);
    const auto* tensor = found == symbols_.end() ? nullptr : std::get_if<Tensor>(&found->second);
    if (tensor != nullptr && !tensor->is_constant() && !spoiled_.contains(output.name))
      usable.push_back(output.name);
  }
  if (!usable.empty())
    reasons.push_back("these outputs can be kept alone (--outputs): " + quote_all(usable));
  unsupported(join(reasons, "; "));
}

}  // namespace denserun::onnx

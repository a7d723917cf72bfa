#include "model/description.hpp"

#include <array>

#include "support/overloaded.hpp"
#include "support/text.hpp"

namespace denserun {
namespace {

std::string describe(const Activation& activation) {
  using Kind = Activation::Kind;
  constexpr std::array kNames{"identity", "relu",     "leaky_relu", "elu",  "clip",      "sigmoid",
                              "tanh",     "softplus", "silu",       "gelu", "gelu_tanh", "mish",
                              "abs",      "exp",      "log",        "sqrt", "erf"};
  std::string name = kNames.at(static_cast<std::size_t>(activation.kind));
  if (activation.kind == Kind::kClip) {
    return cat(name, '(', activation.alpha, ", ", activation.beta, ')');
  }
  const bool has_alpha = activation.kind == Kind::kLeakyRelu || activation.kind == Kind::kElu;
  return has_alpha ? cat(name, '(', activation.alpha, ')') : name;
}

std::string describe(const Dense& dense) {
  const std::size_t outputs = dense.bias.size();
  const bool plain = dense.activation.kind == Activation::Kind::kIdentity;
  return cat("dense ", dense.weights.size() / outputs, " -> ", outputs,
             plain ? "" : ", " + describe(dense.activation));
}

std::string describe(const Operation& operation) {
  constexpr std::array kArithmetic{"add", "subtract", "multiply", "divide", "power",
                                   "min", "max",      "greater",  "equal",  "mask"};
  constexpr std::array kReductions{"sum", "mean", "product", "min", "max"};
  const Overloaded name{
      [](const Input&) { return cat("input"); },
      [](const Dense& dense) { return describe(dense); },
      [](const Activate& activate) { return describe(activate.activation); },
      [](const Affine&) { return cat("scale and shift"); },
      [&](const Arithmetic& each) { return cat(kArithmetic.at(static_cast<unsigned>(each.kind))); },
      [](const Softmax& softmax) { return cat(softmax.logarithm ? "log_softmax" : "softmax"); },
      [](const ArgMax&) { return cat("argmax"); },
      [](const Fill& fill) { return cat("constant of ", count_of(fill.values.size(), "value")); },
      [](const Concat&) { return cat("concat"); },
      [](const Select& select) {
        return cat("select ", count_of(select.columns.size(), "column"));
      },
      [&](const Reduce& each) {
        return cat("row ", kReductions.at(static_cast<unsigned>(each.kind)));
      },
      [](const LayerNorm& norm) { return cat(norm.centred ? "layer_norm" : "rms_norm"); },
      [](const Lookup& lookup) { return cat("look up among ", lookup.entries()); },
  };
  return std::visit(name, operation);
}

std::string describe(const Node& node) {
  const std::string operands =
      node.operands.empty() ? "" : cat('#', join(node.operands, ", #"), ": ");
  const std::string groups = node.groups == 1 ? "" : cat(", in ", node.groups, " groups");
  return cat(operands, describe(node.operation), groups);
}

std::string describe(const TensorSpec& spec) {
  const std::string axes = join(spec.row_shape, ", ");
  const std::string shape = spec.is_constant ? cat("constant (", axes, ')')
                                             : cat("(rows", axes.empty() ? "" : ", ", axes, ')');
  return cat(quote(spec.name), ' ', name_of(spec.type), ' ', shape);
}

}  // namespace

std::string_view name_of(ElementType type) {
  return type == ElementType::kInt64 ? "int64" : "float32";
}

std::string describe(const Graph& graph) {
  std::string text;
  for (const Port& input : graph.inputs()) {
    text += cat("input       #", input.value, " = ", describe(input.spec), '\n');
    if (!input.spec.columns.empty())
      text += cat("columns     ", quote_all(input.spec.columns), '\n');
  }
  std::size_t parameters = 0;
  for (std::size_t value = 0; value < graph.nodes().size(); ++value) {
    const Node& node = graph.nodes()[value];
    if (node.is_input()) continue;
    text += cat("layer       #", value, " = ", describe(node), '\n');
    parameters += count_parameters(node.operation);
  }
  for (const Port& output : graph.outputs()) {
    text += cat("output      #", output.value, " as ", describe(output.spec), '\n');
    if (!output.spec.labels.empty())
      text += cat("labels      ", quote_all(output.spec.labels), '\n');
  }
  return cat(text, "parameters  ", parameters, '\n');
}

}  // namespace denserun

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
                              "abs",      "exp",      "log",        "sqrt", "erf",       "sin",
                              "cos",      "floor",    "ceil",       "round"};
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
  constexpr std::array kArithmetic{"add", "subtract", "multiply", "divide", "power",  "min",
                                   "max", "greater",  "equal",    "mask",   "modulo", "remainder"};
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
      [](const Product& product) { return cat("matrix product of depth ", product.depth); },
      [](const WideFill& fill) {
        return cat("constant of ", count_of(fill.values.size(), "value"));
      },
      [](const Narrow& narrow) {
        return cat("to float32", narrow.must_be_exact ? ", exactly" : "");
      },
  };
  return std::visit(name, operation);
}

std::string describe(const Node& node) {
  const std::string operands =
      node.operands.empty() ? "" : cat('#', join(node.operands, ", #"), ": ");
  const std::string groups = node.groups == 1 ? "" : cat(", in ", node.groups, " groups");
  return cat(operands, describe(node.operation), groups,
             node.is_wide() ? cat(", as ", name_of(node.type)) : "");
}

std::string describe(const TensorSpec& spec) {
  const std::string axes = join(spec.row_shape, ", ");
  const std::string shape = spec.is_constant ? cat("constant (", axes, ')')
                                             : cat(spec.broadcasts ? "(rows or 1" : "(rows",
                                                   axes.empty() ? "" : ", ", axes, ')');
  const ElementType type = spec.type == ElementType::kFloat32 ? spec.exact_type : spec.type;
  return cat(quote(spec.name), ' ', name_of(type), ' ', shape);
}

}  // namespace

std::string_view name_of(ElementType type) {
  constexpr std::array kNames{"float32", "int64", "float64"};
  return kNames.at(static_cast<std::size_t>(type));
}

std::string describe(const Graph& graph) {
  std::string text;
  for (const Port& input : graph.inputs()) {
    text += cat("input       #", input.value, " = ", describe(input.spec), '\n');
    if (!input.spec.columns.empty())
      text += cat("columns     ", quote_all(input.spec.columns), '\n');
  }
  std::size_t parameters = 0;
  SharedArrays shared;
  for (std::size_t value = 0; value < graph.nodes().size(); ++value) {
    const Node& node = graph.nodes()[value];
    if (node.is_input()) continue;
    text += cat("layer       #", value, " = ", describe(node), '\n');
    parameters += shared.count_new_parameters(node.operation);
  }
  for (const Port& output : graph.outputs()) {
    text += cat("output      #", output.value, " as ", describe(output.spec), '\n');
    if (!output.spec.labels.empty())
      text += cat("labels      ", quote_all(output.spec.labels), '\n');
  }
  return cat(text, "parameters  ", parameters, '\n');
}

}  // namespace denserun

#include "import/safetensors_import.hpp"

#include <algorithm>
#include <array>

#include "import/layer_order.hpp"
#include "import/safetensors_file.hpp"
#include "model/fusion.hpp"
#include "model/refusal.hpp"
#include "support/reject.hpp"

namespace denserun {
namespace safetensors {
namespace {

/// Pads each run of digits to one length, so that "fc2" sorts before "fc10".
std::string natural_key(std::string_view name) {
  constexpr std::size_t kDigits = 20;
  std::string key;
  while (!name.empty()) {
    const std::size_t digits = std::min(name.find_first_not_of("0123456789"), name.size());
    if (digits > 0) key.append(kDigits - std::min(digits, kDigits), '0');
    key += name.substr(0, digits + 1);
    name.remove_prefix(std::min(digits + 1, name.size()));
  }
  return key;
}

/// "fc1.weight" is the weight of "fc1", and "weight" that of a layer with no name.
std::optional<std::string> layer_name(std::string_view tensor, std::string_view part) {
  if (tensor == part) return "";
  if (!tensor.ends_with(cat('.', part))) return std::nullopt;
  return std::string(tensor.substr(0, tensor.size() - part.size() - 1));
}

/// Leaving any tensor out would give wrong answers without a word, so all must belong to a layer.
std::vector<Layer> find_layers(const std::map<std::string, Entry>& entries) {
  std::map<std::pair<std::string, std::string>, Layer> layers;
  for (const auto& [name, entry] : entries) {
    const auto layer = layer_name(name, "weight");
    if (layer && entry.shape.size() == 2) layers[{natural_key(*layer), *layer}] = {*layer, &entry};
  }
  std::vector<std::string_view> strays;
  for (const auto& [name, entry] : entries) {
    const std::optional<std::string> of_bias = layer_name(name, "bias");
    const std::optional<std::string> owner = of_bias ? of_bias : layer_name(name, "weight");
    const auto layer = owner ? layers.find({natural_key(*owner), *owner}) : layers.end();
    if (layer == layers.end()) {
      strays.emplace_back(name);
    } else if (of_bias) {
      layer->second.bias = &entry;
    }
  }
  if (!strays.empty()) {
    constexpr std::size_t kMostShown = 10;
    unsupported("only linear layers can be read from safetensors, and not ",
                quote_all(std::span(strays).first(std::min(strays.size(), kMostShown))),
                strays.size() > kMostShown ? " and more" : "", "; export the model to ONNX");
  }
  if (layers.empty()) malformed("the safetensors file has no tensors");
  std::vector<Layer> ordered;
  ordered.reserve(layers.size());
  for (const auto& [key, layer] : layers) ordered.push_back(layer);
  return ordered;
}

/// The names and defaults are PyTorch's.
ValueId add_activation(Graph& graph, std::string_view name, ValueId x) {
  using Kind = Activation::Kind;
  static constexpr auto kFunctions = std::to_array<std::pair<std::string_view, Activation>>({
      {"none", {}},
      {"relu", {Kind::kRelu}},
      {"relu6", {Kind::kClip, 0, 6}},
      {"leaky_relu", {Kind::kLeakyRelu, 0.01F}},
      {"elu", {Kind::kElu, 1}},
      {"sigmoid", {Kind::kSigmoid}},
      {"tanh", {Kind::kTanh}},
      {"softplus", {Kind::kSoftplus}},
      {"silu", {Kind::kSilu}},
      {"gelu", {Kind::kGelu}},
      {"gelu_tanh", {Kind::kGeluTanh}},
      {"mish", {Kind::kMish}},
  });
  std::string known;
  for (const auto& [each, activation] : kFunctions) {
    if (name == each)
      return activation.kind == Kind::kIdentity ? x : graph.add(Activate{activation}, {x});
    known += cat(each, ", ");
  }
  if (name == "softmax" || name == "log_softmax") return graph.add(Softmax{name != "softmax"}, {x});
  if (name != "selu")
    reject("there is no activation ", quote(name), ", only ", known,
           "selu, softmax and log_softmax");
  const ValueId unscaled = graph.add(Activate{{Kind::kElu, kSeluAlpha}}, {x});
  const std::size_t width = graph.width(x);
  return graph.add(Affine{std::vector(width, kSeluScale), std::vector(width, 0.0F)}, {unscaled});
}

ValueId add_layer(Graph& graph, const Layer& layer, ValueId x) try {
  Dense dense{transpose(layer.weight->floats(), graph.width(x))};
  dense.bias =
      layer.bias == nullptr ? std::vector<float>(layer.weight->shape[0]) : layer.bias->floats();
  if (dense.bias.size() != layer.weight->shape[0]) malformed("its bias does not fit its weight");
  return graph.add(std::move(dense), {x});
} catch (const Error& error) {
  throw Error(error.code(), cat("layer ", quote(layer.name), ": ", error.what()));
}

Imported read_chain(const std::vector<Layer>& layers, const std::vector<std::string>& activations) {
  if (activations.size() != layers.size()) {
    reject(
        "safetensors stores no activations, so name one for each layer, \"none\" included "
        "(--activations): ",
        activations.size(), " given for ", count_of(layers.size(), "layer"), ", ",
        describe(layers));
  }
  Graph graph;
  ValueId value = graph.add_input({"input", ElementType::kFloat32, {layers[0].weight->shape[1]}});
  for (std::size_t i = 0; i < layers.size(); ++i) {
    value = add_activation(graph, trim(activations[i]), add_layer(graph, layers[i], value));
  }
  graph.add_output({"output", ElementType::kFloat32, {graph.width(value)}}, value);
  return {fuse(graph), {"layer order: " + describe(layers)}};
}

}  // namespace
}  // namespace safetensors

Imported import_safetensors(std::string_view bytes, const LoadOptions& options) {
  const auto entries = safetensors::parse(bytes);
  const auto layers = safetensors::in_order(safetensors::find_layers(entries), options.layers);
  return safetensors::read_chain(layers, options.activations);
}

}  // namespace denserun

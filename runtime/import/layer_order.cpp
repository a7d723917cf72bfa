#include "import/layer_order.hpp"

#include <algorithm>
#include <map>

#include "model/refusal.hpp"
#include "support/reject.hpp"

namespace denserun::safetensors {
namespace {

/// Looks for two chains, and gives up where that would take long.
class ChainSearch {
 public:
  explicit ChainSearch(const std::vector<Layer>& layers) : count_(layers.size()) {
    std::map<std::string, std::vector<Layer>> by_name;
    for (const Layer& layer : layers) {
      std::string name = layer.name;
      std::erase_if(name, [](char each) { return each >= '0' && each <= '9'; });
      by_name[name].push_back(layer);
    }
    for (auto& [name, family] : by_name) families_.push_back({std::move(family)});
    if (families_.size() == 1) {
      chains.push_back(layers);
    } else {
      extend();
    }
  }

  [[nodiscard]] bool gave_up() const { return steps_ >= kMostSteps; }

  std::vector<std::vector<Layer>> chains;

 private:
  static constexpr std::size_t kMostSteps = 100'000;
  static constexpr std::size_t kLongestChain = 1000;

  struct Family {
    std::vector<Layer> layers;
    std::size_t used = 0;
  };

  void extend() {
    if (chain_.size() == count_) return chains.push_back(chain_);
    if (chain_.size() == kLongestChain) steps_ = kMostSteps;
    for (Family& family : families_) {
      if (chains.size() == 2 || ++steps_ >= kMostSteps) return;
      if (family.used == family.layers.size()) continue;
      const Layer& next = family.layers[family.used];
      if (!chain_.empty() && chain_.back().outputs() != next.inputs()) continue;
      chain_.push_back(next);
      ++family.used;
      extend();
      --family.used;
      chain_.pop_back();
    }
  }

  const std::size_t count_;
  std::vector<Family> families_;
  std::vector<Layer> chain_;
  std::size_t steps_ = 0;
};

std::vector<Layer> as_named(const std::vector<Layer>& layers,
                            const std::vector<std::string>& names) {
  std::map<std::string_view, const Layer*> unused;
  for (const Layer& layer : layers) unused[layer.name] = &layer;
  std::vector<Layer> ordered;
  for (const std::string& name : names) {
    if (const auto found = unused.extract(trim(name))) ordered.push_back(*found.mapped());
  }
  if (ordered.size() != names.size() || !unused.empty())
    reject("the order of the layers must name each of these once: ", describe(layers));
  return ordered;
}

}  // namespace

std::string describe(const std::vector<Layer>& layers) {
  std::vector<std::string> parts;
  parts.reserve(layers.size());
  for (const Layer& layer : layers)
    parts.push_back(cat(quote(layer.name), " (", layer.inputs(), " -> ", layer.outputs(), ')'));
  return join(parts, ", ");
}

std::vector<Layer> in_order(const std::vector<Layer>& layers,
                            const std::vector<std::string>& names) {
  std::vector<Layer> ordered = layers;
  if (!names.empty()) {
    ordered = as_named(layers, names);
  } else if (ChainSearch search(layers); search.chains.size() > 1 || search.gave_up()) {
    reject(
        "neither the names nor the widths of the layers settle their order, so give it "
        "(--layers): ",
        describe(layers));
  } else if (!search.chains.empty()) {
    ordered = std::move(search.chains[0]);
  }
  const auto breaks = [](const Layer& layer, const Layer& next) {
    return layer.outputs() != next.inputs();
  };
  if (std::ranges::adjacent_find(ordered, breaks) != ordered.end()) {
    unsupported("the layers do not form a chain: ", describe(ordered),
                "; give their order (--layers), or export the model to ONNX");
  }
  return ordered;
}

}  // namespace denserun::safetensors

#include "partition.hpp"

#include <algorithm>
#include <numeric>
#include <span>

#include "objections.hpp"
#include "support/text.hpp"

namespace denserun::ort {
namespace {

/// Splits `nodes` by how often a path to them has left the set. Nothing that one of the results
/// gives to the outside comes back to it. REQUIRES: any path that leaves `whole` stays outside it.
std::vector<NodeIds> stages_of(const Snapshot& graph, const NodeIds& nodes, const NodeIds& whole) {
  const auto is_chosen = [&](NodeId id) { return std::ranges::binary_search(nodes, id); };
  std::map<NodeId, std::size_t> stage_of;
  std::vector<NodeIds> stages;
  for (const NodeId id : whole) {
    std::size_t stage = 0;
    for (const NodeId producer : graph.nodes()[id].producers) {
      const auto earlier = stage_of.find(producer);
      if (earlier != stage_of.end())
        stage = std::max(stage, earlier->second + (is_chosen(producer) && !is_chosen(id) ? 1 : 0));
    }
    stage_of[id] = stage;
    stages.resize(std::max(stages.size(), stage + 1));
    if (is_chosen(id)) stages[stage].push_back(id);
  }
  return stages;
}

/// Nodes are connected by any value that is not constant. Others need not have the same rows.
std::vector<NodeIds> components_of(const Snapshot& graph, const NodeIds& nodes) {
  std::vector<std::size_t> parents(nodes.size());
  std::iota(parents.begin(), parents.end(), 0);
  const auto root_of = [&](std::size_t i) {
    while (parents[i] != i) i = parents[i] = parents[parents[i]];
    return i;
  };
  std::map<const Value*, std::size_t> first_user;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    const Node& node = graph.nodes()[nodes[i]];
    for (const auto* values : {&node.inputs, &node.outputs}) {
      for (const Value* value : *values) {
        if (value != nullptr && !value->is_constant)
          parents[root_of(i)] = root_of(first_user.emplace(value, i).first->second);
      }
    }
  }
  std::map<std::size_t, NodeIds> by_root;
  for (std::size_t i = 0; i < nodes.size(); ++i) by_root[root_of(i)].push_back(nodes[i]);
  std::vector<NodeIds> components;
  components.reserve(by_root.size());
  for (auto& [root, component] : by_root) components.push_back(std::move(component));
  std::ranges::sort(components);
  return components;
}

bool touches_shapes(const Node& node) {
  const auto follows = [](const Value* value) { return value != nullptr && value->follows_shapes; };
  return std::ranges::any_of(node.inputs, follows) || std::ranges::any_of(node.outputs, follows);
}

/// The importer is the only judge of what runs. A part that it refuses loses the nodes that it also
/// refuses alone, and if that is not enough, is cut in halves.
class Partitioner {
 public:
  Partitioner(const Snapshot& graph, std::size_t min_weights)
      : graph_(graph), min_weights_(min_weights) {}

  Partition run() && {
    NodeIds all(graph_.nodes().size());
    std::iota(all.begin(), all.end(), 0);
    for (const NodeId id : all) {
      if (auto objection = objection_to(graph_.nodes()[id]))
        result_.left[id] = std::move(*objection);
    }
    add_what_is_not_left(all, Screened::kNone);
    while (!candidates_.empty()) {
      const Candidate candidate = std::move(candidates_.back());
      candidates_.pop_back();
      consider(candidate);
    }
    std::ranges::sort(result_.claims, {}, &Partition::Claim::nodes);
    return std::move(result_);
  }

 private:
  /// Which of its nodes the importer has taken alone. Work on shapes comes last, since it can only
  /// be taken along with its neighbours.
  enum class Screened { kNone, kAllButShapes, kAll };

  struct Candidate {
    NodeIds nodes;
    Screened screened;
  };

  void add_what_is_not_left(const NodeIds& whole, Screened screened) {
    NodeIds nodes = whole;
    std::erase_if(nodes, [&](NodeId id) { return result_.left.contains(id); });
    for (const NodeIds& stage : stages_of(graph_, nodes, whole)) {
      for (NodeIds& component : components_of(graph_, stage))
        candidates_.push_back({std::move(component), screened});
    }
  }

  void consider(const Candidate& candidate) {
    const NodeIds& nodes = candidate.nodes;
    if (const std::size_t weights = count_weights(graph_, nodes); weights < min_weights_) {
      for (const NodeId id : nodes)
        result_.left[id] = weights == 0 ? "no dense layer would go with it"
                                        : "its part has fewer weights than min_weights";
    } else if (std::optional<Part> part = try_to_import(nodes)) {
      result_.claims.push_back({nodes, std::move(*part)});
    } else if (nodes.size() > 1) {
      narrow(candidate);
    }
  }

  void narrow(const Candidate& candidate) {
    const NodeIds& nodes = candidate.nodes;
    if (candidate.screened == Screened::kAll) {
      const auto middle = nodes.begin() + std::ssize(nodes) / 2;
      add_what_is_not_left({nodes.begin(), middle}, Screened::kAll);
      add_what_is_not_left({middle, nodes.end()}, Screened::kAll);
      return;
    }
    const bool is_for_shapes = candidate.screened == Screened::kAllButShapes;
    for (const NodeId id : nodes) {
      if (touches_shapes(graph_.nodes()[id]) == is_for_shapes) try_to_import({id});
    }
    add_what_is_not_left(nodes, is_for_shapes ? Screened::kAll : Screened::kAllButShapes);
  }

  /// A single node that is refused is left.
  std::optional<Part> try_to_import(const NodeIds& nodes) try {
    return import_part(graph_, nodes);
  } catch (const Error& error) {
    if (nodes.size() == 1) result_.left[nodes[0]] = error.what();
    return std::nullopt;
  }

  const Snapshot& graph_;
  std::size_t min_weights_;
  std::vector<Candidate> candidates_;
  Partition result_;
};

}  // namespace

Partition partition(const Snapshot& graph, std::size_t min_weights) {
  return Partitioner(graph, min_weights).run();
}

}  // namespace denserun::ort

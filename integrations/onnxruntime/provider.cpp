#include "provider.hpp"

#include <algorithm>
#include <charconv>
#include <filesystem>

#include "common/host_policy.hpp"
#include "kernel.hpp"
#include "support/reject.hpp"

namespace denserun::ort {
namespace {

/// ONNX Runtime keeps a provider's options among the session's, behind a prefix.
std::map<std::string, std::string> own_options(const OrtSessionOptions* session_options) {
  std::string prefix = cat("ep.", kProviderName, '.');
  std::ranges::transform(prefix, prefix.begin(), to_lower);
  OrtKeyValuePairs* entries = nullptr;
  Ort::ThrowOnError(Ort::GetApi().GetSessionOptionsConfigEntries(session_options, &entries));
  std::map<std::string, std::string> options;
  for (const auto& [key, value] : Ort::KeyValuePairs(entries).GetKeyValuePairs()) {
    if (key.starts_with(prefix)) options[key.substr(prefix.size())] = value;
  }
  return options;
}

std::size_t read_min_weights(std::string_view text) {
  std::size_t count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  if (error != std::errc() || end != text.end())
    reject("min_weights must be a whole number, and not " + excerpt(text));
  return count;
}

std::string describe(const Snapshot& graph, const NodeIds& nodes) {
  std::vector<std::string> names;
  for (const NodeId id : nodes) names.push_back(graph.nodes()[id].describe());
  return join(names, ", ");
}

}  // namespace

Provider::Provider(const OrtSessionOptions* session_options, const OrtLogger* logger,
                   GetRuntime get_runtime)
    : OrtEp{kApiVersion}, logger_(logger), get_runtime_(std::move(get_runtime)) {
  std::map<std::string, std::string> options = own_options(session_options);
  policy_ = take_policy(options);
  if (const auto name = options.extract("name")) name_ = name.mapped();
  if (const auto weights = options.extract("min_weights"))
    min_weights_ = read_min_weights(weights.mapped());
  if (!options.empty()) {
    reject("denserun has no option ", quote(options.begin()->first),
           "; it has policy, name, min_weights and a policy's keys, such as gpu.mode");
  }

  GetName = [](const OrtEp* /*self*/) noexcept { return kProviderName; };
  GetCapability = [](OrtEp* self, const OrtGraph* graph, OrtEpGraphSupportInfo* claims) noexcept {
    return guarded([&] { static_cast<Provider*>(self)->claim(Ort::ConstGraph(graph), claims); });
  };
  Compile = [](OrtEp* self, const OrtGraph** /*graphs*/, const OrtNode** fused, std::size_t count,
               OrtNodeComputeInfo** kernels, OrtNode** /*context_nodes*/) noexcept {
    return guarded([&] { static_cast<Provider*>(self)->compile(fused, count, kernels); });
  };
  ReleaseNodeComputeInfos = [](OrtEp* /*self*/, OrtNodeComputeInfo** kernels,
                               std::size_t count) noexcept {
    std::for_each_n(kernels, count,
                    [](OrtNodeComputeInfo* kernel) { delete static_cast<Kernel*>(kernel); });
  };
}

void Provider::claim(Ort::ConstGraph graph, OrtEpGraphSupportInfo* claims) {
  if (graph.GetParentNode() != nullptr)
    return log(
        logger_, ORT_LOGGING_LEVEL_INFO,
        cat("left the graph ", quote(graph.GetName()), ": it is within a Loop, a Scan or an If"));
  // Later versions ask again after their optimisations, when every node has its provider.
  if (std::exchange(has_chosen_, true)) return;
  if (name_.empty()) name_ = std::filesystem::path(graph.GetModelPath()).stem();
  if (name_.empty()) name_ = SessionOptions().name;

  const Snapshot snapshot(graph);
  Partition chosen = partition(snapshot, min_weights_);
  explain(snapshot, chosen);
  const OrtNodeFusionOptions fusion{.ort_version_supported = kApiVersion,
                                    .drop_constant_initializers = false};
  for (auto& [nodes, part] : chosen.claims) {
    std::vector<const OrtNode*> handles;
    for (const NodeId id : nodes) handles.push_back(snapshot.nodes()[id].handle);
    Ort::ThrowOnError(Ort::GetEpApi().EpGraphSupportInfo_AddNodesToFuse(claims, handles.data(),
                                                                        handles.size(), &fusion));
    const std::string key = part.model.outputs()[0].name;
    parts_.insert_or_assign(key, std::move(part));
  }
}

void Provider::explain(const Snapshot& graph, const Partition& chosen) const {
  for (const auto& [nodes, part] : chosen.claims)
    log(logger_, ORT_LOGGING_LEVEL_INFO, cat("took ", describe(graph, nodes)));
  for (const auto& [id, reason] : chosen.left)
    log(logger_, ORT_LOGGING_LEVEL_INFO, cat("left ", graph.nodes()[id].describe(), ": ", reason));
  if (chosen.claims.empty())
    log(logger_, ORT_LOGGING_LEVEL_WARNING,
        cat("took no node of model ", quote(name_), "; a log_severity_level of 1 shows why"));
}

void Provider::compile(const OrtNode* const* fused, std::size_t count,
                       OrtNodeComputeInfo** kernels) {
  std::vector<std::unique_ptr<Kernel>> made;
  for (const OrtNode* handle : std::span(fused, count)) {
    const Ort::ConstNode node(handle);
    for (const Ort::ConstValueInfo& output : node.GetOutputs()) {
      if (auto part = parts_.extract(output.GetName()))
        made.push_back(
            std::make_unique<Kernel>(std::move(part.mapped()), node, get_runtime_(policy_), name_));
    }
  }
  if (made.size() != count)
    throw std::logic_error("denserun was asked to compile nodes that it did not claim");
  std::ranges::transform(made, kernels, &std::unique_ptr<Kernel>::release);
}

}  // namespace denserun::ort

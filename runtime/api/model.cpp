#include "denserun/model.hpp"

#include <utility>

#include "api/model_impl.hpp"
#include "cpu/stray_indices.hpp"
#include "denserun/error.hpp"
#include "import/file_kind.hpp"
#include "import/onnx_import.hpp"
#include "import/safetensors_import.hpp"
#include "model/description.hpp"
#include "model/fusion.hpp"
#include "model/refusal.hpp"
#include "model/samples.hpp"
#include "support/file.hpp"
#include "support/hash.hpp"
#include "support/text.hpp"

namespace denserun {
namespace {

std::vector<TensorSpec> specs_of(const std::vector<Port>& ports) {
  std::vector<TensorSpec> specs;
  specs.reserve(ports.size());
  for (const Port& port : ports) specs.push_back(port.spec);
  return specs;
}

}  // namespace

Model::Impl::Impl(ModelFile file, std::uint64_t checksum)
    : contents(std::move(file)),
      inputs(specs_of(contents.graph.inputs())),
      outputs(specs_of(contents.graph.outputs())),
      hash(to_hex(checksum)) {
  if (contents.version >= 3) return;
  loose_samples = std::exchange(contents.samples, tighten(contents.graph, contents.samples));
}

std::shared_ptr<const Model::Impl> Model::Impl::of(Imported imported) {
  Graph& graph = imported.graph;
  graph.require_complete();
  Samples samples = make_samples(graph);
  const std::string file = encode_model_file(graph, samples);
  require_within(file.size(), kMaxFileBytes, "bytes as a model.bin");
  auto impl = std::make_shared<Impl>(ModelFile{std::move(graph), std::move(samples)},
                                     model_file_checksum(file));
  impl->notes = std::move(imported.notes);
  return impl;
}

std::shared_ptr<const Model::Impl> Model::Impl::read(std::string_view bytes,
                                                     const onnx::ModelFolder& folder,
                                                     const LoadOptions& options) {
  require_within(bytes.size(), kMaxFileBytes, "bytes");
  const FileKind kind = identify(bytes);
  if (kind != FileKind::kSafetensors && !options.activations.empty()) {
    bad_option("activations are for safetensors alone; this model has its own");
  }
  Imported imported;
  if (kind == FileKind::kOnnx) {
    imported = import_onnx(bytes, folder, options.outputs);
  } else if (kind == FileKind::kSafetensors) {
    imported = import_safetensors(bytes, options.activations);
  } else if (options.outputs.empty() && options.columns.empty()) {
    return std::make_shared<Impl>(decode_model_file(bytes), model_file_checksum(bytes));
  } else {
    imported.graph = decode_model_file(bytes).graph;
  }
  if (kind != FileKind::kOnnx && !options.outputs.empty())
    imported.graph = keep_outputs(imported.graph, options.outputs);
  if (!options.columns.empty()) imported.graph.name_columns(options.columns);
  return of(std::move(imported));
}

Model::Model(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

Model Model::load(const std::filesystem::path& file, const LoadOptions& options) {
  const std::string bytes = read_file(file, kMaxFileBytes);
  try {
    return Model(Impl::read(bytes, file.has_parent_path() ? file.parent_path() : ".", options));
  } catch (const Error& error) {
    throw Error(error.code(), cat(printable(file.string()), ": ", error.what()));
  }
}

Model Model::from_bytes(const void* data, std::size_t size, const LoadOptions& options) {
  return Model(Impl::read({static_cast<const char*>(data), size}, std::nullopt, options));
}

void Model::save(const std::filesystem::path& file) const { write_file(file, to_bytes()); }

std::string Model::to_bytes() const {
  const auto& [graph, samples, version] = impl_->contents;
  return encode_model_file(graph, impl_->loose_samples.value_or(samples), version);
}

StrayIndices Model::find_stray_indices(Inputs inputs) const {
  return denserun::find_stray_indices(impl_->contents.graph, {inputs.data(), inputs.size()});
}

const std::vector<TensorSpec>& Model::inputs() const noexcept { return impl_->inputs; }
const std::vector<TensorSpec>& Model::outputs() const noexcept { return impl_->outputs; }
const Samples& Model::samples() const noexcept { return impl_->contents.samples; }
const std::vector<std::string>& Model::notes() const noexcept { return impl_->notes; }
const std::string& Model::hash() const noexcept { return impl_->hash; }
std::string Model::describe() const { return denserun::describe(impl_->contents.graph); }

}  // namespace denserun

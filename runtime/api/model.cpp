#include "denserun/model.hpp"

#include <utility>

#include "api/model_impl.hpp"
#include "denserun/error.hpp"
#include "import/file_kind.hpp"
#include "import/onnx_import.hpp"
#include "import/safetensors_import.hpp"
#include "model/description.hpp"
#include "model/fusion.hpp"
#include "model/refusal.hpp"
#include "model/samples.hpp"
#include "model/upgrade.hpp"
#include "model/weight_types.hpp"
#include "support/file.hpp"
#include "support/hash.hpp"
#include "support/reject.hpp"
#include "support/text.hpp"

namespace denserun {
namespace {

std::vector<TensorSpec> specs_of(const std::vector<Port>& ports) {
  std::vector<TensorSpec> specs;
  specs.reserve(ports.size());
  for (const Port& port : ports) specs.push_back(port.spec);
  return specs;
}

/// A pipe cannot be looked into first.
std::size_t size_limit_of(const std::filesystem::path& file) {
  constexpr std::size_t kEnoughToTell = 64;
  std::error_code error;
  if (!std::filesystem::is_regular_file(file, error)) return kMaxFileBytes;
  return file_size_limit(InputFile(file).read_up_to(kEnoughToTell));
}

}  // namespace

Model::Impl::Impl(ModelFile file, std::uint64_t checksum)
    : loaded(std::move(file)),
      inputs(specs_of(loaded.graph.inputs())),
      outputs(specs_of(loaded.graph.outputs())),
      hash(to_hex(checksum)) {}

std::shared_ptr<const Model::Impl> Model::Impl::of(Imported imported) {
  Graph& graph = imported.graph;
  graph.require_complete();
  Samples samples = make_samples(graph);
  const EncodedModel file = encode_in_pieces(graph, samples);
  require_within(file.size, kMaxModelFileBytes, "bytes as a model.bin");
  auto impl =
      std::make_shared<Impl>(ModelFile{std::move(graph), std::move(samples)}, file.checksum);
  impl->notes = std::move(imported.notes);
  return impl;
}

std::shared_ptr<const Model::Impl> Model::Impl::read(std::string_view bytes,
                                                     const std::shared_ptr<const void>& owner,
                                                     const onnx::ModelFolder& folder,
                                                     const LoadOptions& options) {
  require_within(bytes.size(), file_size_limit(bytes), "bytes");
  const FileKind kind = identify(bytes);
  if (kind != FileKind::kSafetensors && !options.activations.empty()) {
    reject("activations are for safetensors alone; this model has its own");
  }
  if (kind != FileKind::kSafetensors && !options.layers.empty())
    reject("the order of layers is for safetensors alone; this model has its own");
  if (kind != FileKind::kOnnx && !options.dims.empty())
    reject("sizes of axes are for ONNX alone; all of this model's are fixed");
  Imported imported;
  if (kind == FileKind::kOnnx) {
    imported = import_onnx(bytes, folder, options);
  } else if (kind == FileKind::kSafetensors) {
    imported = import_safetensors(bytes, options);
  } else if (options.outputs.empty() && options.columns.empty() &&
             options.weights == WeightType::kFloat32) {
    return std::make_shared<Impl>(upgrade(decode_model_file(bytes, owner)),
                                  model_file_checksum(bytes));
  } else {
    imported.graph = upgrade(decode_model_file(bytes, owner)).graph;
  }
  if (kind != FileKind::kOnnx && !options.outputs.empty())
    imported.graph = keep_outputs(imported.graph, options.outputs);
  if (!options.columns.empty()) imported.graph.name_columns(options.columns);
  if (options.weights != WeightType::kFloat32)
    imported.graph = round_weights(imported.graph, options.weights);
  return of(std::move(imported));
}

Model::Model(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

Model Model::load(const std::filesystem::path& file, const LoadOptions& options) {
  const auto bytes = std::make_shared<const std::string>(read_file(file, size_limit_of(file)));
  try {
    return Model(
        Impl::read(*bytes, bytes, file.has_parent_path() ? file.parent_path() : ".", options));
  } catch (const Error& error) {
    throw Error(error.code(), cat(printable(file.string()), ": ", error.what()));
  }
}

Model Model::from_bytes(const void* data, std::size_t size, const LoadOptions& options) {
  return Model(Impl::read({static_cast<const char*>(data), size}, nullptr, std::nullopt, options));
}

std::string Model::save(const std::filesystem::path& file) const {
  const EncodedModel encoded = encode_in_pieces(impl_->loaded.graph, impl_->loaded.samples);
  OutputFile output(file);
  for (const std::string_view piece : encoded.pieces) output.write(piece);
  output.commit();
  return to_hex(encoded.checksum);
}

std::string Model::to_bytes() const {
  return encode_model_file(impl_->loaded.graph, impl_->loaded.samples);
}

const std::vector<TensorSpec>& Model::inputs() const noexcept { return impl_->inputs; }
const std::vector<TensorSpec>& Model::outputs() const noexcept { return impl_->outputs; }
const Samples& Model::samples() const noexcept { return impl_->loaded.samples; }
const std::vector<std::string>& Model::notes() const noexcept { return impl_->notes; }
const std::string& Model::hash() const noexcept { return impl_->hash; }
std::string Model::describe() const { return denserun::describe(impl_->loaded.graph); }

}  // namespace denserun

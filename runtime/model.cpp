#include "denserun/model.hpp"

#include "denserun/error.hpp"
#include "import/file_kind.hpp"
#include "import/onnx_import.hpp"
#include "model/description.hpp"
#include "model/samples.hpp"
#include "model_impl.hpp"
#include "support/file.hpp"
#include "support/hash.hpp"
#include "support/text.hpp"

namespace denserun {
namespace {

/// The limit of protobuf, and far beyond any network that denserun is meant for.
constexpr std::size_t kLargestModel = std::size_t{2} << 30;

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
      hash(to_hex(checksum)) {}

std::shared_ptr<const Model::Impl> Model::Impl::of(Graph graph) {
  graph.require_complete();
  Samples samples = make_samples(graph);
  const std::uint64_t checksum = model_file_checksum(encode_model_file(graph, samples));
  return std::make_shared<Impl>(ModelFile{std::move(graph), std::move(samples)}, checksum);
}

std::shared_ptr<const Model::Impl> Model::Impl::read(std::string_view bytes,
                                                     const onnx::ModelFolder& folder) {
  if (identify(bytes) == FileKind::kOnnx) return of(import_onnx(bytes, folder));
  ModelFile contents = decode_model_file(bytes);
  return std::make_shared<Impl>(std::move(contents), model_file_checksum(bytes));
}

Model::Model(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

Model Model::load(const std::filesystem::path& file) {
  const std::string bytes = read_file(file, kLargestModel);
  try {
    return Model(Impl::read(bytes, file.has_parent_path() ? file.parent_path() : "."));
  } catch (const Error& error) {
    throw Error(error.code(), cat(printable(file.string()), ": ", error.what()));
  }
}

Model Model::from_bytes(const void* data, std::size_t size) {
  return Model(Impl::read({static_cast<const char*>(data), size}, std::nullopt));
}

void Model::save(const std::filesystem::path& file) const {
  write_file(file, encode_model_file(impl_->contents.graph, impl_->contents.samples));
}

const std::vector<TensorSpec>& Model::inputs() const noexcept { return impl_->inputs; }
const std::vector<TensorSpec>& Model::outputs() const noexcept { return impl_->outputs; }
const Samples& Model::samples() const noexcept { return impl_->contents.samples; }
const std::string& Model::hash() const noexcept { return impl_->hash; }
std::string Model::describe() const { return denserun::describe(impl_->contents.graph); }

}  // namespace denserun

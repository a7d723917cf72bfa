#include "denserun/model.hpp"

#include <cmath>
#include <utility>

#include "api/model_impl.hpp"
#include "cpu/dispatch.hpp"
#include "cpu/packed_weights.hpp"
#include "cpu/precision_choice.hpp"
#include "denserun/error.hpp"
#include "import/file_kind.hpp"
#include "import/onnx_import.hpp"
#include "import/safetensors_import.hpp"
#include "model/categories.hpp"
#include "model/description.hpp"
#include "model/fusion.hpp"
#include "model/gaps.hpp"
#include "model/reference.hpp"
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

std::vector<TensorSpec> input_specs_of(const Graph& graph) {
  std::vector<TensorSpec> specs = specs_of(graph.inputs());
  std::vector<std::vector<bool>> gaps = columns_that_take_gaps(graph);
  std::vector<std::vector<std::string>> categories = text_categories(graph);
  for (std::size_t i = 0; i < specs.size(); ++i) {
    specs[i].takes_gaps = std::move(gaps[i]);
    specs[i].categories = std::move(categories[i]);
  }
  return specs;
}

/// A pipe cannot be looked into first.
std::size_t size_limit_of(const std::filesystem::path& file) {
  constexpr std::size_t kEnoughToTell = 64;
  std::error_code error;
  if (!std::filesystem::is_regular_file(file, error)) return kMaxFileBytes;
  return file_size_limit(InputFile(file).read_up_to(kEnoughToTell));
}

/// A large file is read into pages, which can be given back as its weights are put in order. It is
/// never mapped, so that it may change or shrink while the model is in use.
struct FileContents {
  explicit FileContents(const std::filesystem::path& file) {
    const std::size_t limit = size_limit_of(file);
    std::error_code error;
    const std::uintmax_t size = std::filesystem::file_size(file, error);
    if (error || size < kHugePageBytes || size > limit) {
      bytes = text = read_file(file, limit);
    } else {
      pages = std::make_shared<const Pages>(size);
      bytes = {pages->bytes().data(), InputFile(file).read(pages->bytes())};
    }
  }

  std::string text;
  std::shared_ptr<const Pages> pages;
  std::string_view bytes;
};

const Kernels& fastest_kernels() { return *supported_instruction_sets().front().kernels; }

/// A few times what integers do to the sample rows, since another processor may round a value on an
/// edge the other way. Any label may change.
std::vector<float> slack_for(const Graph& graph, const Samples& samples) {
  constexpr float kMargin = 4;
  const Plan plan(graph);
  const Samples rows = samples_for_device(graph, plan, samples);
  const Arrays answers = answers_of(plan.device, rows.inputs);
  std::vector<float> slack(graph.outputs().size());
  for (std::size_t output = 0, next = 0; output < slack.size(); ++output) {
    if (plan.host_outputs[output]) continue;
    for (std::size_t i = 0; i < answers[next].size(); ++i) {
      const double moved = finite_magnitude(answers[next][i] - rows.expected[next][i]);
      slack[output] = std::max(slack[output], kMargin * static_cast<float>(moved));
    }
    if (graph.outputs()[output].spec.type == ElementType::kInt64)
      slack[output] = Estimate::kUndecided;
    ++next;
  }
  return slack;
}

}  // namespace

Model::Impl::Impl(ModelFile file, std::uint64_t checksum)
    : loaded(std::move(file)),
      inputs(input_specs_of(loaded.graph)),
      outputs(specs_of(loaded.graph.outputs())),
      hash(to_hex(checksum)) {}

std::shared_ptr<const Model::Impl> Model::Impl::of(Imported imported) {
  Graph& graph = imported.graph;
  graph.require_complete();
  Samples samples = make_samples(graph);
  if (has_integer_layers(graph)) samples.slack = slack_for(graph, samples);
  if (!can_afford_samples(graph)) {
    imported.notes.emplace_back(
        "a row takes too much work to find its known answers, so no GPU will be trusted with it");
  }
  const EncodedModel file = encode_in_pieces(graph, samples);
  require_within(file.size, kMaxModelFileBytes, "bytes as a model.bin");
  auto impl = std::make_shared<Impl>(
      ModelFile{with_panels(graph, fastest_kernels()), std::move(samples)}, file.checksum);
  impl->notes = std::move(imported.notes);
  return impl;
}

std::shared_ptr<const Model::Impl> Model::Impl::read(std::string_view bytes,
                                                     const std::shared_ptr<const Pages>& owner,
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
  if (kind != FileKind::kOnnx && !options.constants.empty())
    reject("constants are for ONNX alone; all of this model's inputs are given with its rows");
  Imported imported;
  if (kind == FileKind::kOnnx) {
    imported = import_onnx(bytes, folder, options);
  } else if (kind == FileKind::kSafetensors) {
    imported = import_safetensors(bytes, options);
  } else if (options.outputs.empty() && options.columns.empty() &&
             options.weights == WeightType::kFloat32) {
    ModelFile file = upgrade(decode_model_file(bytes, owner));
    file.graph = with_panels(file.graph, fastest_kernels(), [&](std::span<const float> copied) {
      if (owner) owner->release(std::as_bytes(copied));
    });
    return std::make_shared<Impl>(std::move(file), model_file_checksum(bytes));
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

Model Model::load(const FilePath& path, const LoadOptions& options) {
  const std::filesystem::path file = path.string();
  const FileContents contents(file);
  try {
    return Model(Impl::read(contents.bytes, contents.pages,
                            onnx::DataFolders{file.has_parent_path() ? file.parent_path() : ".",
                                              real_path(file).parent_path()},
                            options));
  } catch (const Error& error) {
    throw Error(error.code(), cat(printable(file.string()), ": ", error.what()));
  }
}

Model Model::from_bytes(const void* data, std::size_t size, const LoadOptions& options) {
  return Model(Impl::read({static_cast<const char*>(data), size}, nullptr, std::nullopt, options));
}

std::string Model::save(const FilePath& file) const {
  const EncodedModel encoded = encode_in_pieces(impl_->loaded.graph, impl_->loaded.samples);
  OutputFile output(file.string());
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

std::vector<InputView> Model::sample_inputs() const { return views_of(impl_->loaded.sample_rows); }
const std::vector<std::string>& Model::notes() const noexcept { return impl_->notes; }
const std::string& Model::hash() const noexcept { return impl_->hash; }
std::string Model::describe() const { return denserun::describe(impl_->loaded.graph); }

}  // namespace denserun

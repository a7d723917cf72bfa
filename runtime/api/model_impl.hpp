#pragma once

#include <optional>
#include <string>
#include <vector>

#include "denserun/model.hpp"
#include "import/imported.hpp"
#include "import/onnx_constant.hpp"
#include "model/model_file.hpp"

namespace denserun {

struct Model::Impl {
  Impl(ModelFile file, std::uint64_t checksum);
  /// Gives a new graph its sample rows.
  static std::shared_ptr<const Impl> of(Imported imported);
  static std::shared_ptr<const Impl> read(std::string_view bytes, const onnx::ModelFolder& folder,
                                          const LoadOptions& options);

  ModelFile contents;
  /// Those that a file of an older format came with. It is saved with them, and so keeps its hash.
  std::optional<Samples> loose_samples;
  std::vector<TensorSpec> inputs;
  std::vector<TensorSpec> outputs;
  std::string hash;
  std::vector<std::string> notes;
};

}  // namespace denserun

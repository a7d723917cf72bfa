#pragma once

#include <string>
#include <vector>

#include "denserun/model.hpp"
#include "import/onnx_constant.hpp"
#include "model/model_file.hpp"

namespace denserun {

struct Model::Impl {
  Impl(ModelFile file, std::uint64_t checksum);
  /// Gives a new graph its sample rows.
  static std::shared_ptr<const Impl> of(Graph graph);
  static std::shared_ptr<const Impl> read(std::string_view bytes, const onnx::ModelFolder& folder);

  ModelFile contents;
  std::vector<TensorSpec> inputs;
  std::vector<TensorSpec> outputs;
  std::string hash;
};

}  // namespace denserun

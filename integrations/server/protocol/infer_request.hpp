#pragma once

#include <optional>
#include <string>
#include <vector>

#include "protocol/tensors.hpp"

namespace denserun::server {

/// A request of the Open Inference Protocol, known to fit a model.
struct InferRequest {
  struct Output {
    std::size_t index;  ///< Among the model's.
    bool is_binary;
  };

  std::optional<std::string> id;
  std::optional<Duration> timeout;
  std::vector<Values> inputs;         ///< In the model's order.
  std::vector<std::size_t> row_axes;  ///< The sizes of the axes that count rows.
  std::vector<Output> outputs;
};

/// Throws Refusal or Error.
InferRequest read_infer_request(const Request& request, const Model& model);

}  // namespace denserun::server

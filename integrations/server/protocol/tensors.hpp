#pragma once

// The values of a model's inputs and outputs, on their way between a request and a session.

#include <string_view>
#include <vector>

#include "common/answer.hpp"
#include "protocol/json_body.hpp"

namespace denserun::server {

// These throw Refusal for what is no number, or one beyond the input's type.

/// `data` is a list of numbers, or of such lists.
Values read_json_values(const ParsedJson& data, const TensorSpec& spec);
Values read_binary_values(std::string_view bytes, std::string_view datatype,
                          const TensorSpec& spec);

struct CallLimits {
  Deadline deadline;
  std::size_t most_output_values;
};

/// answer_rows() within the limits. Throws Refusal or Error.
Answer run_rows(const Session& session, const Model& model, const std::vector<Values>& inputs,
                std::size_t rows, CallLimits limits);

}  // namespace denserun::server

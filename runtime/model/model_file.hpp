#pragma once

// model.bin, as docs/model-format.md lays it out.

#include <cstdint>
#include <string>
#include <string_view>

#include "model/graph.hpp"

namespace denserun {

struct ModelFile {
  Graph graph;
  Samples samples;
};

/// Whether `bytes` starts as a model.bin does, or is the cut start of one.
bool looks_like_model_file(std::string_view bytes);

std::string encode_model_file(const Graph& graph, const Samples& samples);

/// Throws Error with the reason: kUnsupportedModel for a newer format, else kBadModel.
ModelFile decode_model_file(std::string_view bytes);

/// The checksum stored in an encoded file.
std::uint64_t model_file_checksum(std::string_view bytes);

}  // namespace denserun

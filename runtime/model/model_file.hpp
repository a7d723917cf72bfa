#pragma once

// model.bin, as docs/models.md lays it out.

#include <cstdint>
#include <string>
#include <string_view>

#include "model/graph.hpp"

namespace denserun {

inline constexpr std::uint32_t kFormatVersion = 3;

struct ModelFile {
  Graph graph;
  Samples samples;
  std::uint32_t version = kFormatVersion;
};

/// Whether `bytes` starts as a model.bin does, or is the cut start of one.
bool looks_like_model_file(std::string_view bytes);

/// An older `version` is for a graph that was read from a file of that version.
std::string encode_model_file(const Graph& graph, const Samples& samples,
                              std::uint32_t version = kFormatVersion);

/// Throws Error with the reason: kUnsupportedModel for a newer format, else kBadModel.
ModelFile decode_model_file(std::string_view bytes);

/// The checksum stored in an encoded file.
std::uint64_t model_file_checksum(std::string_view bytes);

}  // namespace denserun

#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace denserun {

/// XXH3, 64 bits, unseeded. It catches damage, not tampering.
std::uint64_t hash_bytes(std::string_view bytes);

/// The same for the bytes of all the pieces in turn.
std::uint64_t hash_pieces(std::span<const std::string_view> pieces);

/// Sixteen lower-case hex digits.
std::string to_hex(std::uint64_t hash);

}  // namespace denserun

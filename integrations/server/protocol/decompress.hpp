#pragma once

#include <string>
#include <string_view>

namespace denserun::server {

/// A body whose Content-Encoding is gzip or deflate. Throws Refusal for any other, for damage, and
/// as soon as it passes `limit` bytes.
std::string decompress(std::string_view body, std::string_view encoding, std::size_t limit);

}  // namespace denserun::server

#pragma once

#include <climits>
#include <string>

#include "support/standard_error.hpp"
#include "support/text.hpp"

namespace denserun::server {

/// Writes one of the server's own messages, beside the runtime's. It never waits.
template <class... Pieces>
void say(const Pieces&... pieces) {
  // A pipe that is not full takes this much at once.
  write_to_standard_error(printable(cat("denserun: ", pieces...)).substr(0, PIPE_BUF - 1) + '\n');
}

}  // namespace denserun::server

#pragma once

#include "denserun/error.hpp"
#include "support/text.hpp"

namespace denserun {

/// For a caller's mistake, which is exit status 2 from the command and 400 from a server.
template <class... Pieces>
[[noreturn]] void reject(const Pieces&... complaint) {
  throw Error(ErrorCode::kInvalidArgument, cat(complaint...));
}

}  // namespace denserun

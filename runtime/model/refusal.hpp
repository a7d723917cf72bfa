#pragma once

#include "denserun/error.hpp"
#include "support/text.hpp"

namespace denserun {

/// The model breaks the rules of its own format.
template <class... Pieces>
[[noreturn]] void malformed(const Pieces&... reason) {
  throw Error(ErrorCode::kBadModel, cat(reason...));
}

/// The model is sound, but asks for something that denserun does not do.
template <class... Pieces>
[[noreturn]] void unsupported(const Pieces&... reason) {
  throw Error(ErrorCode::kUnsupportedModel, cat(reason...));
}

inline void require_within(std::size_t count, std::size_t limit, std::string_view what) {
  if (count > limit) unsupported("the model has more than ", limit, ' ', what, ", the limit");
}

}  // namespace denserun

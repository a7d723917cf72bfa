#pragma once

#include <algorithm>

#include "options.hpp"
#include "protocol/tensors.hpp"

namespace denserun::server {

/// Throws Refusal if the deadline has passed already, since the answer would only delay others.
inline CallLimits limits_for(const Request& request, const Options& options,
                             std::optional<Duration> timeout = std::nullopt) {
  constexpr std::size_t kOutputValues = std::size_t{1} << 22;
  if (!timeout) timeout = options.deadline;
  const Deadline deadline = timeout ? Deadline(request.arrival + *timeout) : std::nullopt;
  if (deadline && *deadline < steady_now())
    throw Refusal(Status::kTimedOut, "the request's time ran out before its turn came");
  return {deadline, std::max(kOutputValues, options.max_request / sizeof(float))};
}

}  // namespace denserun::server

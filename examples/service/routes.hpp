#pragma once

#include <httplib.h>

#include <denserun/denserun.hpp>

#include "predictor.hpp"

namespace service {

/// Adds /predict, /livez, /readyz and /metrics. They refer to `runtime` and `predictor`, and hold
/// no more than `max_request` bytes of a body.
void add_routes(httplib::Server& server, const denserun::Runtime& runtime,
                const Predictor& predictor, std::size_t max_request);

}  // namespace service

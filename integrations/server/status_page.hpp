#pragma once

#include <string>

#include "denserun/health.hpp"
#include "repository.hpp"

namespace denserun::server {

/// Where that model is served now. kNone if it is not open.
Serving serving_of(const std::string& model, const Health& health);

/// One page of HTML for people, with no script and nothing from elsewhere.
std::string status_page(const Health& health, const Repository::Entries& entries);

}  // namespace denserun::server

#pragma once

// What the Open Inference Protocol says of a server and its models.

#include "message.hpp"
#include "repository.hpp"

namespace denserun::server {

/// A file has one version at a time.
inline constexpr const char* kModelVersion = "1";

Reply server_metadata(bool has_repository_routes);
Reply model_metadata(const OpenModel& model);
/// As Triton gives it, which perf_analyzer needs.
Reply model_configuration(const OpenModel& model);
Reply repository_index(const Repository::Entries& entries, bool only_ready);

/// {key: is_so}, with a status that says the same.
Reply verdict(const char* key, bool is_so, const std::string& model = "");

}  // namespace denserun::server

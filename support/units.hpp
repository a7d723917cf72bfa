#pragma once

// Quantities as a policy writes them. Each parser returns nothing for text that it cannot read.

#include <optional>
#include <string>
#include <string_view>

#include "backend/device_facts.hpp"
#include "support/time.hpp"

namespace denserun {

/// "5s", "1.5 m": above zero and at most a year, in us, ms, s, m, min or h.
std::optional<Duration> parse_duration(std::string_view text);
std::string format_duration(Duration duration);

/// "1GiB", "512 MB": above zero, in B, kB, MB, GB, KiB, MiB or GiB.
std::optional<std::size_t> parse_bytes(std::string_view text);
std::string format_bytes(std::size_t bytes);

/// "11.4.1": always three numbers, since two can span several toolkits.
std::optional<CublasVersion> parse_cublas_version(std::string_view text);

}  // namespace denserun

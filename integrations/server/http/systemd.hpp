#pragma once

#include <string_view>

namespace denserun::server {

/// Sends a state such as "READY=1" to systemd, if that has asked for it. See sd_notify(3).
void tell_systemd(std::string_view state);

}  // namespace denserun::server

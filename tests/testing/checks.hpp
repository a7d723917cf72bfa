#pragma once

#include <doctest/doctest.h>

#include <functional>
#include <ostream>
#include <string>
#include <string_view>

#include "denserun/error.hpp"
#include "support/text.hpp"

namespace denserun::testing {

/// Checks that `text` holds `part`, and shows the text if it does not.
void check_mentions(const std::string& text, std::string_view part);

/// Checks that `action` throws an Error with this code, whose message holds `part`.
void check_error(ErrorCode code, std::string_view part, const std::function<void()>& action);

}  // namespace denserun::testing

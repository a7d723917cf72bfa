#include "testing/checks.hpp"

namespace denserun::testing {

void check_mentions(const std::string& text, std::string_view part) {
  CHECK_MESSAGE(contains(text, part), "expected `", part, "` in: ", text);
}

void check_error(ErrorCode code, std::string_view part, const std::function<void()>& action) {
  try {
    action();
    FAIL_CHECK("no error, though one with `", part, "` was expected");
  } catch (const Error& error) {
    CHECK_MESSAGE(error.code() == code, std::string(error.what()));
    check_mentions(error.what(), part);
  }
}

}  // namespace denserun::testing

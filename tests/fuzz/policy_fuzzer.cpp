#include "denserun/policy.hpp"
#include "fuzzing.hpp"

namespace denserun::fuzzing {
namespace {

/// `change` is given the built-in policy.
void check_policy(auto change) {
  static const Policy built_in(Policy::Environment::kIgnore);
  const auto printed = unless_refused([&] { return change(Policy(built_in)).to_toml(); });
  if (!printed) return;
  expect(Policy(built_in).add_text(*printed).to_toml() == *printed,
         "a printed policy reads back as itself");
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view text = as_text(data, size);
  check_policy([&](Policy policy) { return policy.add_text(text); });
  if (!contains(text, "\n")) check_policy([&](Policy policy) { return policy.set(text); });
  return 0;
}

}  // namespace denserun::fuzzing

#include "denserun/policy.hpp"

#include <algorithm>
#include <cstdlib>

#include "api/policy_impl.hpp"
#include "denserun/error.hpp"
#include "policy/printer.hpp"
#include "support/file.hpp"
#include "support/text.hpp"

namespace denserun {
namespace {

PolicyLayer layer_from_file(const FilePath& file) {
  return {file.string(), read_file(file.string(), kLargestPolicy)};
}

/// A policy can name a program to run, so a set-user-ID host does not take one from its caller.
std::optional<PolicyLayer> layer_from_environment() try {
  const char* file = ::secure_getenv("DENSERUN_POLICY");
  if (file == nullptr || *file == '\0') return std::nullopt;
  return layer_from_file(file);
} catch (const Error& error) {
  throw Error(error.code(), cat("DENSERUN_POLICY: ", error.what()));
}

}  // namespace

template <class Change>
std::shared_ptr<const Policy::Impl> Policy::Impl::with(Change change) const {
  auto next = std::make_shared<Impl>(*this);
  change(*next);
  std::vector<PolicyLayer> layers = next->from_program;
  if (next->from_environment) layers.push_back(*next->from_environment);
  layers.insert(layers.end(), next->assignments.begin(), next->assignments.end());
  next->effective = read_policy(layers);
  next->effective.settings.package_dirs = next->package_dirs;
  return next;
}

Policy::Policy() : Policy(Environment::kUse) {}

Policy::Policy(Environment environment)
    : impl_(Impl().with([&](Impl& first) {
        if (environment == Environment::kUse) first.from_environment = layer_from_environment();
      })) {}

Policy Policy::load(const FilePath& file, Environment environment) {
  return Policy(environment).add_file(file);
}

Policy& Policy::add_file(const FilePath& file) {
  const PolicyLayer layer = layer_from_file(file);
  return add_text(layer.toml, layer.origin);
}

Policy& Policy::add_text(std::string_view toml, std::string_view origin) {
  const PolicyLayer layer{std::string(origin), std::string(toml)};
  impl_ = impl_->with([&](Impl& next) { next.from_program.push_back(layer); });
  return *this;
}

Policy& Policy::set(std::string_view assignment) {
  const PolicyLayer layer = layer_from_assignment(assignment);
  impl_ = impl_->with([&](Impl& next) { next.assignments.push_back(layer); });
  return *this;
}

Policy& Policy::set_package_dirs(const std::vector<FilePath>& folders) {
  std::vector<std::string> absolute;
  for (const FilePath& folder : folders) {
    // The host may change its working folder before a worker starts.
    std::error_code nowhere;
    const std::filesystem::path path = std::filesystem::absolute(folder.string(), nowhere);
    if (!nowhere) absolute.push_back(path);
  }
  impl_ = impl_->with([&](Impl& next) { next.package_dirs = absolute; });
  return *this;
}

std::vector<std::string> Policy::warnings_for(const std::vector<std::string>& sessions) const {
  const std::vector<std::string_view> names(sessions.begin(), sessions.end());
  std::vector<std::string> warnings;
  for (const auto& [name, overrides] : impl_->effective.settings.models) {
    if (std::ranges::count(names, name) > 0) continue;
    warnings.push_back(cat(
        "the policy's [model.", quote(name), "] has no effect, since no model here has that name",
        names.empty() ? "" : cat("; the nearest is ", quote(nearest(name, names)))));
  }
  return warnings;
}

SessionPolicy Policy::for_session(const std::string& name) const {
  const ModelRules rules = impl_->effective.settings.rules_for(name);
  return {rules.mode, rules.min_rows, rules.max_batch_rows};
}

std::string Policy::to_toml() const { return print_policy(impl_->effective.settings); }

const std::vector<std::string>& Policy::warnings() const noexcept {
  return impl_->effective.warnings;
}

}  // namespace denserun

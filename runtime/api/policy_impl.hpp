#pragma once

#include <optional>
#include <vector>

#include "denserun/policy.hpp"
#include "policy/reader.hpp"

namespace denserun {

struct Policy::Impl {
  /// A copy that `change` has altered, with the layers read again.
  template <class Change>
  std::shared_ptr<const Impl> with(Change change) const;

  std::vector<Layer> from_program;
  std::optional<Layer> from_environment;
  std::vector<Layer> assignments;
  std::vector<std::string> package_dirs;
  ReadPolicy effective;
};

}  // namespace denserun

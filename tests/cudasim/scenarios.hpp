#pragma once

#include <span>
#include <string_view>

#include "box.hpp"

namespace cudasim {

struct Scenario {
  std::string_view name;
  std::string_view description;
  void (*set_up)(Box& box);
  /// What the box adds to the environment, as NAME=VALUE. "@" is the simulator's own folder.
  std::string_view variable = {};
  /// Folders of the simulator's that come before and after the usual ones in LD_LIBRARY_PATH.
  std::string_view first_folder = {};
  std::string_view last_folder = {};
};

std::span<const Scenario> scenarios();

}  // namespace cudasim

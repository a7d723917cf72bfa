#pragma once

#include <span>
#include <string_view>

#include "diagnosis/evidence.hpp"

namespace denserun {

struct Rule {
  enum Trait : unsigned {
    kOrdinary = 0,
    /// Only an operator can change it, so there is no point in trying again at once.
    kLasting = 1,
    /// It takes what more specific rules leave, and is not worth naming beside one of them.
    kCatchAll = 2,
  };

  std::string_view cause;
  bool (*fits)(const Case&);
  std::string_view explanation;
  std::string_view evidence;  ///< Names of facts, as in evidence.cpp.
  std::string_view advice;    ///< With {name} for a fact.
  unsigned traits = kOrdinary;
};

/// The likelier cause comes first.
std::span<const Rule> rules();

}  // namespace denserun

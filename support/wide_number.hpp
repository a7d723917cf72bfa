#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>

#include "support/text.hpp"

namespace denserun {

/// A number with all the digits that it came with. It is unsigned only beyond int64.
using WideNumber = std::variant<std::int64_t, double, std::uint64_t>;

inline WideNumber from_unsigned(std::uint64_t number) {
  return number <= INT64_MAX ? WideNumber(static_cast<std::int64_t>(number)) : number;
}

/// The nearest float or double.
template <class Real>
Real rounded_to(WideNumber number) {
  return std::visit([](auto value) { return static_cast<Real>(value); }, number);
}

/// Nothing for a fraction, for NaN, and beyond int64.
inline std::optional<std::int64_t> as_integer(WideNumber number) {
  if (const auto* integer = std::get_if<std::int64_t>(&number)) return *integer;
  const auto real = rounded_to<double>(number);
  if (!(real >= -0x1p63 && real < 0x1p63) || real != std::trunc(real)) return std::nullopt;
  return static_cast<std::int64_t>(real);
}

/// A whole number gets all its digits, and a float no more than it has.
inline std::string to_string(WideNumber number) {
  const auto* real = std::get_if<double>(&number);
  if (real == nullptr) return std::visit([](auto value) { return cat(value); }, number);
  if (const std::optional<std::int64_t> whole = as_integer(number)) return cat(*whole);
  if (std::isnan(*real)) return "NaN";
  return static_cast<float>(*real) == *real ? cat(static_cast<float>(*real)) : cat(*real);
}

}  // namespace denserun

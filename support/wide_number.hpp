#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <variant>

namespace denserun {

/// A number with all the digits that it came with. Neither type holds every value of the other.
using WideNumber = std::variant<std::int64_t, double>;

/// The nearest float or double.
template <class Real>
Real rounded_to(WideNumber number) {
  const auto* integer = std::get_if<std::int64_t>(&number);
  return integer != nullptr ? static_cast<Real>(*integer)
                            : static_cast<Real>(*std::get_if<double>(&number));
}

/// Nothing for a fraction, for NaN, and beyond int64.
inline std::optional<std::int64_t> as_integer(WideNumber number) {
  if (const auto* integer = std::get_if<std::int64_t>(&number)) return *integer;
  const double real = *std::get_if<double>(&number);
  if (!(real >= -0x1p63 && real < 0x1p63) || real != std::trunc(real)) return std::nullopt;
  return static_cast<std::int64_t>(real);
}

/// Whether it is an integer that has more digits than `Real` does.
template <class Real>
bool loses_digits_as(WideNumber number) {
  const auto* integer = std::get_if<std::int64_t>(&number);
  return integer != nullptr && as_integer(double{rounded_to<Real>(number)}) != *integer;
}

}  // namespace denserun

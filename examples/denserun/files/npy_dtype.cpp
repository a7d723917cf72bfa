#include "files/npy_dtype.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <utility>

#include "support/half.hpp"

namespace denserun::cli {
namespace {

static_assert(std::endian::native == std::endian::little);

enum class Flag : std::uint8_t {};
enum class Half : std::uint16_t {};

float number_in(Flag flag) { return flag == Flag{} ? 0 : 1; }
float number_in(Half half) { return from_float16(static_cast<std::uint16_t>(half)); }
auto number_in(auto number) { return number; }

template <class Stored, std::endian kOrder>
Stored load_stored(const char* from) {
  std::array<char, sizeof(Stored)> bytes{};
  std::memcpy(bytes.data(), from, bytes.size());
  if constexpr (kOrder != std::endian::native) std::ranges::reverse(bytes);
  Stored stored{};
  std::memcpy(&stored, bytes.data(), bytes.size());
  return stored;
}

template <class Number>
WideNumber widened(Number number) {
  if constexpr (std::is_integral_v<Number>) {
    if (std::in_range<std::int64_t>(number)) return static_cast<std::int64_t>(number);
  }
  return static_cast<double>(number);
}

template <class Stored, std::endian kOrder, class Value>
std::size_t convert_values(const char* bytes, std::span<Value> values) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    const auto number = number_in(load_stored<Stored, kOrder>(bytes + i * sizeof(Stored)));
    if constexpr (std::is_same_v<Value, WideNumber>) {
      values[i] = widened(number);
    } else {
      values[i] = static_cast<float>(number);
    }
    if constexpr (std::is_floating_point_v<Stored> && sizeof(Stored) > sizeof(float)) {
      if (std::isinf(static_cast<float>(number)) && std::isfinite(number)) return i;
    }
  }
  return values.size();
}

template <class Stored, std::endian kOrder>
constexpr Dtype dtype_for() {
  return {sizeof(Stored),
          {convert_values<Stored, kOrder, float>, convert_values<Stored, kOrder, WideNumber>}};
}

struct NamedDtype {
  std::string_view code;
  Dtype little;
  Dtype big;
};

template <class Stored>
constexpr NamedDtype named(std::string_view code) {
  return {code, dtype_for<Stored, std::endian::little>(), dtype_for<Stored, std::endian::big>()};
}

// "f16" is the long double of the machine that wrote it. Like NumPy, we take it to be ours.
constexpr std::array kDtypes{
    named<Flag>("b1"),          named<std::int8_t>("i1"),   named<std::int16_t>("i2"),
    named<std::int32_t>("i4"),  named<std::int64_t>("i8"),  named<std::uint8_t>("u1"),
    named<std::uint16_t>("u2"), named<std::uint32_t>("u4"), named<std::uint64_t>("u8"),
    named<Half>("f2"),          named<float>("f4"),         named<double>("f8"),
    named<long double>("f16")};

}  // namespace

std::optional<Dtype> find_dtype(std::string_view descr) {
  const bool is_big = descr.starts_with('>');
  if (descr.find_first_of("<>|=") == 0) descr.remove_prefix(1);
  const auto* found = std::ranges::find(kDtypes, descr, &NamedDtype::code);
  if (found == kDtypes.end()) return std::nullopt;
  return is_big ? found->big : found->little;
}

}  // namespace denserun::cli

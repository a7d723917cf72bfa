#include "npy_dtype.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>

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

template <class Stored, std::endian kOrder>
std::size_t convert_to_floats(const char* bytes, std::span<float> values) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    const auto number = number_in(load_stored<Stored, kOrder>(bytes + i * sizeof(Stored)));
    values[i] = static_cast<float>(number);
    if constexpr (std::is_floating_point_v<Stored> && sizeof(Stored) > sizeof(float)) {
      if (std::isinf(values[i]) && std::isfinite(number)) return i;
    }
  }
  return values.size();
}

struct NamedDtype {
  std::string_view code;
  Dtype little;
  Dtype big;
};

template <class Stored>
constexpr NamedDtype named(std::string_view code) {
  return {code,
          {sizeof(Stored), convert_to_floats<Stored, std::endian::little>},
          {sizeof(Stored), convert_to_floats<Stored, std::endian::big>}};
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

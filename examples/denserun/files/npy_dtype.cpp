#include "files/npy_dtype.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <span>

#include "support/elements.hpp"

namespace denserun::cli {
namespace {

static_assert(std::endian::native == std::endian::little);

using NamedType = std::pair<std::string_view, ElementType>;

constexpr auto kDescrs = std::to_array<NamedType>({
    {"<b1", ElementType::kBool},
    {"<i1", ElementType::kInt8},
    {"<u1", ElementType::kUint8},
    {"<i2", ElementType::kInt16},
    {"<u2", ElementType::kUint16},
    {"<i4", ElementType::kInt32},
    {"<u4", ElementType::kUint32},
    {"<i8", ElementType::kInt64},
    {"<u8", ElementType::kUint64},
    {"<f2", ElementType::kFloat16},
    {"<f4", ElementType::kFloat32},
    {"<f8", ElementType::kFloat64},
});

}  // namespace

bool Dtype::make_native(std::vector<char>& bytes) const {
  for (std::size_t at = 0; is_big_endian && at < bytes.size(); at += size)
    std::ranges::reverse(std::span(bytes).subspan(at, size));
  if (size <= sizeof(double)) return true;
  const std::size_t count = bytes.size() / size;
  for (std::size_t i = 0; i < count; ++i) {
    long double stored = 0;
    std::memcpy(&stored, &bytes[i * size], size);
    const auto rounded = static_cast<double>(stored);
    if (std::isinf(rounded) && std::isfinite(stored)) return false;
    std::memcpy(&bytes[i * sizeof rounded], &rounded, sizeof rounded);
  }
  bytes.resize(count * sizeof(double));
  return true;
}

std::optional<Dtype> find_dtype(std::string_view descr) {
  const bool is_big = descr.starts_with('>');
  if (descr.find_first_of("<>|=") == 0) descr.remove_prefix(1);
  // This is the long double of the machine that wrote it. Like NumPy, we take it to be ours.
  if (descr == "f16") return Dtype{sizeof(long double), ElementType::kFloat64, is_big};
  const auto* found = std::ranges::find(kDescrs, cat('<', descr), &NamedType::first);
  if (found == kDescrs.end()) return std::nullopt;
  return Dtype{traits_of(found->second).bytes, found->second, is_big};
}

std::string_view descr_of(ElementType type) {
  return std::ranges::find(kDescrs, type, &NamedType::second)->first;
}

}  // namespace denserun::cli

#include "support/units.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <ctime>
#include <span>

#include "support/text.hpp"

namespace denserun {
namespace {

struct Unit {
  std::string_view name;
  std::uint64_t size;
};

// Largest first, which is the order of preference when printing.
constexpr auto kMicroseconds = std::to_array<Unit>({{"h", 3'600'000'000},
                                                    {"m", 60'000'000},
                                                    {"min", 60'000'000},
                                                    {"s", 1'000'000},
                                                    {"ms", 1'000},
                                                    {"us", 1}});
constexpr auto kBytes = std::to_array<Unit>({{"GiB", 1 << 30},
                                             {"GB", 1'000'000'000},
                                             {"MiB", 1 << 20},
                                             {"MB", 1'000'000},
                                             {"KiB", 1 << 10},
                                             {"kB", 1'000},
                                             {"KB", 1'000},
                                             {"B", 1}});

std::optional<std::uint64_t> parse(std::string_view text, std::span<const Unit> units,
                                   double most) {
  text = trim(text);
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  const auto unit = std::ranges::find(units, trim({end, text.end()}), &Unit::name);
  if (error != std::errc() || unit == units.end()) return std::nullopt;
  const double total = std::round(number * static_cast<double>(unit->size));
  if (!(total >= 1 && total <= most)) return std::nullopt;
  return static_cast<std::uint64_t>(total);
}

std::string format(std::uint64_t total, std::span<const Unit> units) {
  const auto unit = std::ranges::find_if(units, [&](Unit each) { return total % each.size == 0; });
  return cat(total / unit->size, unit->name);
}

}  // namespace

std::optional<Duration> parse_duration(std::string_view text) {
  constexpr double kYear = 365 * 24 * 3600e6;
  const auto microseconds = parse(text, kMicroseconds, kYear);
  if (!microseconds) return std::nullopt;
  return std::chrono::microseconds(*microseconds);
}

std::string format_duration(Duration duration) {
  return format(static_cast<std::uint64_t>(duration / std::chrono::microseconds(1)), kMicroseconds);
}

std::optional<std::size_t> parse_bytes(std::string_view text) {
  return parse(text, kBytes, 0x1p50);
}

std::string format_bytes(std::size_t bytes) { return format(bytes, kBytes); }

std::string in_utc(std::chrono::system_clock::time_point time) {
  const std::time_t seconds = std::chrono::system_clock::to_time_t(time);
  std::tm fields{};
  std::array<char, 32> text{};
  ::gmtime_r(&seconds, &fields);
  return {text.data(), std::strftime(text.data(), text.size(), "%Y-%m-%dT%H:%M:%SZ", &fields)};
}

}  // namespace denserun

#include "support/input_values.hpp"

#include <algorithm>

#include "denserun/error.hpp"
#include "support/text.hpp"

namespace denserun {
namespace {

template <class Real>
std::vector<Real> all_rounded(const std::vector<WideNumber>& numbers) {
  std::vector<Real> values(numbers.size());
  std::ranges::transform(numbers, values.begin(), rounded_to<Real>);
  return values;
}

bool is_beyond_int64(WideNumber number) {
  const auto size = std::abs(rounded_to<double>(number));
  return size >= 0x1p63 && std::isfinite(size) && !as_integer(number);
}

[[noreturn]] void refuse_as_int64(const TensorSpec& spec, const std::string& complaint) {
  throw Error(ErrorCode::kInvalidArgument,
              cat("input ", quote(spec.name), " takes int64, ", complaint));
}

}  // namespace

InputValues as_input(const std::vector<WideNumber>& numbers, const TensorSpec& spec) {
  if (spec.exact_type == ElementType::kFloat32) return all_rounded<float>(numbers);
  if (spec.exact_type == ElementType::kFloat64) return all_rounded<double>(numbers);
  if (const auto large = std::ranges::find_if(numbers, is_beyond_int64); large != numbers.end()) {
    refuse_as_int64(spec,
                    cat("and ", rounded_to<float>(*large),
                        " is beyond that; give unsigned ids as the int64 with the same bits"));
  }
  std::vector<std::int64_t> integers;
  for (const WideNumber number : numbers) {
    const std::optional<std::int64_t> integer = as_integer(number);
    if (integer) {
      integers.push_back(*integer);
    } else if (std::ranges::none_of(numbers, loses_digits_as<double>)) {
      return all_rounded<double>(numbers);
    } else {
      refuse_as_int64(spec, cat("but has the value ", rounded_to<float>(number)));
    }
  }
  return integers;
}

}  // namespace denserun

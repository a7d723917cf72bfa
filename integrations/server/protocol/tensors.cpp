#include "protocol/tensors.hpp"

#include <algorithm>
#include <cmath>

namespace denserun::server {
namespace {

void require_within_float32(double value, std::size_t index, const TensorSpec& spec) {
  if (std::isfinite(value) && std::isinf(static_cast<float>(value)))
    reject("input ", quote(spec.name), ": ", value, " at flat index ", index, " is beyond float32");
}

WideNumber number_in(const ParsedJson& value) {
  const bool fits = value.is_number_unsigned() ? value.get<std::uint64_t>() <= INT64_MAX
                                               : value.is_number_integer();
  return fits ? WideNumber(value.get<std::int64_t>()) : value.get<double>();
}

// NOLINTNEXTLINE(misc-no-recursion): the nesting is limited.
void gather_numbers(const ParsedJson& data, const TensorSpec& spec,
                    std::vector<WideNumber>& numbers) {
  for (const ParsedJson& item : data) {
    if (item.is_number()) {
      numbers.push_back(number_in(item));
    } else if (item.is_array()) {
      gather_numbers(item, spec, numbers);
    } else {
      reject("input ", quote(spec.name), ": the ", item.type_name(), " at flat index ",
             numbers.size(), " is not a number");
    }
  }
}

template <class Stored, class Value = Stored>
std::vector<Value> values_in(std::string_view bytes, const TensorSpec& spec) {
  if (bytes.size() % sizeof(Stored) != 0)
    reject("input ", quote(spec.name), ": ", bytes.size(),
           " bytes are not a whole number of values");
  std::vector<Stored> stored(bytes.size() / sizeof(Stored));
  bytes.copy(reinterpret_cast<char*>(stored.data()), bytes.size());
  if constexpr (std::is_same_v<Stored, Value>) {
    return stored;
  } else {
    return {stored.begin(), stored.end()};
  }
}

}  // namespace

Values read_json_values(const ParsedJson& data, const TensorSpec& spec) {
  if (!data.is_array()) reject("input ", quote(spec.name), " needs its data as a list of numbers");
  std::vector<WideNumber> numbers;
  gather_numbers(data, spec, numbers);
  for (std::size_t i = 0; i < numbers.size() && spec.exact_type == ElementType::kFloat32; ++i)
    require_within_float32(rounded_to<double>(numbers[i]), i, spec);
  return as_input(numbers, spec);
}

Values read_binary_values(std::string_view bytes, std::string_view datatype,
                          const TensorSpec& spec) {
  if (datatype == "FP32") return values_in<float>(bytes, spec);
  if (datatype == "INT64") return values_in<std::int64_t>(bytes, spec);
  if (datatype == "INT32") return values_in<std::int32_t, std::int64_t>(bytes, spec);
  if (datatype != "FP64") {
    reject("input ", quote(spec.name), " has the datatype ", excerpt(datatype),
           "; binary tensors may be FP32, FP64, INT32 or INT64");
  }
  std::vector<double> values = values_in<double>(bytes, spec);
  for (std::size_t i = 0; i < values.size() && spec.exact_type == ElementType::kFloat32; ++i)
    require_within_float32(values[i], i, spec);
  return values;
}

Answer run_rows(const Session& session, const Model& model, const std::vector<Values>& inputs,
                std::size_t rows, CallLimits limits) {
  std::size_t width = 0;
  for (const TensorSpec& spec : model.outputs()) width += spec.width();
  const std::size_t most_rows = std::max<std::size_t>(limits.most_output_values / width, 1);
  if (rows > most_rows)
    throw Refusal(Status::kTooLarge,
                  cat("the reply would be too large; send at most ", count_of(most_rows, "row")));
  return answer_rows(session, model, inputs, rows, limits.deadline);
}

}  // namespace denserun::server

#include "import/onnx_constant.hpp"

#include <algorithm>
#include <charconv>
#include <cstring>

#include "model/refusal.hpp"
#include "support/file.hpp"

namespace denserun::onnx {
namespace {

namespace fs = std::filesystem;

/// cuBLAS indexes an operand with 32-bit integers.
constexpr std::size_t kMostElements = (std::size_t{1} << 31) - 1;

std::size_t count_elements(const TensorProto& tensor) {
  std::size_t count = 1;
  for (const std::int64_t dim : tensor.dims) {
    if (dim < 0) malformed("a dimension is negative");
    const auto size = static_cast<std::size_t>(dim);
    if (size > kMostElements || (count *= size) > kMostElements) {
      unsupported("it has more than ", kMostElements, " values");
    }
  }
  return count;
}

std::uint64_t external_number(const TensorProto& tensor, std::string_view key,
                              std::uint64_t if_absent) {
  const auto entry = tensor.external_data.find(key);
  if (entry == tensor.external_data.end()) return if_absent;
  const std::string_view text = entry->second;
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end()) malformed("its ", key, " is ", quote(text));
  return number;
}

/// A model must not be able to make its reader copy some other file into its weights.
fs::path locate_external_data(const TensorProto& tensor, const ModelFolder& folder) {
  const auto location = tensor.external_data.find("location");
  if (location == tensor.external_data.end()) malformed("its external data has no location");
  if (!folder) unsupported("its data is in another file, so the model must be loaded by path");
  std::error_code error;
  const fs::path base = fs::canonical(*folder, error);
  fs::path file = fs::weakly_canonical(base / location->second, error);
  if (error || std::ranges::mismatch(base, file).in1 != base.end()) {
    malformed("its data file ", quote(location->second), " lies outside the model's folder");
  }
  if (!fs::is_regular_file(file, error)) {
    malformed("its data file ", quote(location->second), " is missing; keep it beside the model");
  }
  return file;
}

std::string read_external_data(const TensorProto& tensor, const ModelFolder& folder,
                               std::size_t size) {
  if (external_number(tensor, "length", size) != size) {
    malformed("the length of its external data does not fit its shape");
  }
  InputFile file(locate_external_data(tensor, folder));
  const std::uint64_t offset = external_number(tensor, "offset", 0);
  const std::uint64_t available = file.remaining().value_or(0);
  if (offset > available || size > available - offset) {
    malformed(file.name(), " is cut short: it has ", available, " bytes, but ", size,
              " are needed from offset ", offset);
  }
  file.seek(offset);
  return file.read_up_to(size);
}

/// The values of a tensor whose elements are `Stored`, from whichever field holds them.
template <class Stored, class Held>
std::vector<Held> decode_values(const TensorProto& tensor, const std::vector<Held>& typed_field,
                                const ModelFolder& folder) {
  const std::size_t count = count_elements(tensor);
  std::string external;
  if (tensor.is_external) external = read_external_data(tensor, folder, count * sizeof(Stored));
  const std::string_view raw = tensor.is_external ? external : tensor.raw_data;
  if (raw.empty() && typed_field.size() == count) return typed_field;
  if (raw.size() != count * sizeof(Stored)) {
    malformed("its data does not fit its shape of ", count_of(count, "value"));
  }
  std::vector<Held> values(count);
  for (std::size_t i = 0; i < count; ++i) {
    Stored stored{};
    std::memcpy(&stored, &raw[i * sizeof stored], sizeof stored);
    values[i] = static_cast<Held>(stored);
  }
  return values;
}

Constant decode(const TensorProto& tensor, const ModelFolder& folder) {
  std::vector<std::size_t> shape(tensor.dims.begin(), tensor.dims.end());
  switch (tensor.type) {
    case DataType::kFloat:
      return {shape, decode_values<float>(tensor, tensor.floats, folder), {}};
    case DataType::kDouble:
      return {shape, decode_values<double>(tensor, tensor.floats, folder), {}};
    case DataType::kInt32:
      return {shape, {}, decode_values<std::int32_t>(tensor, tensor.integers, folder)};
    case DataType::kInt64:
      return {shape, {}, decode_values<std::int64_t>(tensor, tensor.integers, folder)};
    default:
      unsupported("its element type is ONNX's number ", static_cast<int>(tensor.type),
                  "; float, double, int32 and int64 are supported");
  }
}

}  // namespace

Constant decode_constant(const TensorProto& tensor, const ModelFolder& folder) {
  try {
    return decode(tensor, folder);
  } catch (const Error& error) {
    throw Error(error.code(), cat("tensor ", quote(tensor.name), ": ", error.what()));
  }
}

}  // namespace denserun::onnx

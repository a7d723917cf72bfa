#include "import/safetensors_file.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "import/stored_values.hpp"
#include "model/limits.hpp"
#include "model/refusal.hpp"
#include "support/half.hpp"

namespace denserun::safetensors {
namespace {

using Json = nlohmann::json;

/// Room for a hundred thousand tensors. Parsed, it may take forty times as much memory.
constexpr std::size_t kMaxHeaderBytes = std::size_t{16} << 20;

std::vector<std::size_t> whole_numbers(const Json& tensor, const char* key) {
  const auto list = tensor.find(key);
  if (list == tensor.end() || !list->is_array()) malformed("it has no ", key);
  std::vector<std::size_t> numbers;
  for (const Json& number : *list) {
    if (!number.is_number_unsigned()) malformed("its ", key, " must hold whole numbers");
    numbers.push_back(number.get<std::size_t>());
  }
  return numbers;
}

Entry read_entry(const Json& tensor, std::string_view data) {
  const auto type = tensor.find("dtype");
  if (type == tensor.end() || !type->is_string()) malformed("it has no dtype");
  const std::vector<std::size_t> range = whole_numbers(tensor, "data_offsets");
  if (range.size() != 2 || range[0] > range[1]) malformed("its data_offsets are not a range");
  if (range[1] > data.size()) {
    malformed("the file is cut short: its data has ", data.size(), " bytes, but ", range[1],
              " are needed");
  }
  return {type->get<std::string>(), whole_numbers(tensor, "shape"),
          data.substr(range[0], range[1] - range[0])};
}

template <class Stored>
std::vector<float> read_floats(const Entry& entry, auto convert) {
  std::size_t size = sizeof(Stored);
  for (const std::size_t extent : entry.shape) {
    if (__builtin_mul_overflow(size, extent, &size)) malformed("its shape is impossibly large");
  }
  if (size != entry.bytes.size())
    malformed("it has ", entry.bytes.size(), " bytes, but its shape needs ", size);
  return read_stored<Stored>(entry.bytes, convert);
}

}  // namespace

std::vector<float> Entry::floats() const {
  if (type == "F32") return read_floats<float>(*this, kToFloat);
  if (type == "F64") return read_floats<double>(*this, kToFloat);
  if (type == "F16") return read_floats<std::uint16_t>(*this, from_float16);
  if (type == "BF16") return read_floats<std::uint16_t>(*this, from_bfloat16);
  unsupported("its dtype is ", quote(type), "; F32, F16, BF16 and F64 are supported");
}

std::map<std::string, Entry> parse(std::string_view bytes) {
  std::uint64_t header_size = 0;
  bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(&header_size), sizeof header_size));
  if (header_size > bytes.size()) malformed("the safetensors file is cut short, within its header");
  require_within(header_size, kMaxHeaderBytes, "bytes in its header");
  const Json header =
      Json::parse(bytes.substr(0, header_size), nullptr, /*allow_exceptions=*/false);
  if (!header.is_object()) malformed("the safetensors header is not a JSON object");

  const std::string_view data = bytes.substr(header_size);
  std::map<std::string, Entry> entries;
  std::size_t claimed = 0;
  for (const auto& item : header.items()) try {
      if (item.key() == "__metadata__") continue;
      claimed +=
          entries.emplace(item.key(), read_entry(item.value(), data)).first->second.bytes.size();
      if (claimed > data.size()) malformed("its data overlaps another tensor's");
    } catch (const Error& error) {
      throw Error(error.code(), cat("tensor ", quote(item.key()), ": ", error.what()));
    }
  return entries;
}

}  // namespace denserun::safetensors

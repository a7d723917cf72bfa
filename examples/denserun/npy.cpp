#include "npy.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstring>

namespace denserun::cli {
namespace {

constexpr std::size_t kLongestHeader = std::size_t{1} << 16;

/// Returns false at the first value that is beyond float32, which is then the last.
template <class Stored>
bool append_as_floats(std::string_view bytes, std::vector<float>& values) {
  const std::size_t first = values.size();
  values.resize(first + bytes.size() / sizeof(Stored));
  for (std::size_t i = first; i < values.size(); ++i, bytes.remove_prefix(sizeof(Stored))) {
    Stored stored{};
    std::memcpy(&stored, bytes.data(), sizeof stored);
    values[i] = static_cast<float>(stored);
    if (std::is_same_v<Stored, double> && std::isinf(values[i]) && std::isfinite(stored)) {
      values.resize(i + 1);
      return false;
    }
  }
  return true;
}

struct Dtype {
  std::string_view descr;
  std::size_t size;
  bool (*append)(std::string_view, std::vector<float>&);
};

template <class Stored>
constexpr Dtype dtype(std::string_view descr) {
  return {descr, sizeof(Stored), append_as_floats<Stored>};
}

constexpr std::array kDtypes{
    dtype<float>("<f4"),         dtype<double>("<f8"),        dtype<std::int8_t>("|i1"),
    dtype<std::int16_t>("<i2"),  dtype<std::int32_t>("<i4"),  dtype<std::int64_t>("<i8"),
    dtype<std::uint8_t>("|u1"),  dtype<std::uint16_t>("<u2"), dtype<std::uint32_t>("<u4"),
    dtype<std::uint64_t>("<u8"), dtype<std::uint8_t>("|b1")};

/// The header: a Python dictionary of descr, fortran_order and shape.
class Header {
 public:
  explicit Header(InputFile& file) : name_(file.name()) {
    const std::string version = take(file, 2);
    if (version[0] < 1 || version[0] > 3) {
      reject(name_, ": .npy version ", int{version[0]}, " is not supported");
    }
    const std::string size_bytes = take(file, version[0] == 1 ? 2 : 4);
    std::uint32_t size = 0;
    std::memcpy(&size, size_bytes.data(), size_bytes.size());
    if (size > kLongestHeader) damaged();
    text_ = take(file, size);
  }

  [[nodiscard]] const Dtype& dtype() const {
    const std::string_view rest = after("descr");
    const std::string_view descr = rest.substr(1, rest.find(rest[0], 1) - 1);
    const auto* found = std::ranges::find(kDtypes, descr, &Dtype::descr);
    if (found != kDtypes.end()) return *found;
    reject(name_, ": the dtype ", rest[0] == '[' ? "is a record, which" : quote(descr),
           " is not supported; save array.astype(\"float32\")");
  }

  [[nodiscard]] bool fortran_order() const { return after("fortran_order").starts_with("True"); }

  [[nodiscard]] Shape shape() const {
    std::string_view rest = after("shape");
    if (rest[0] != '(') damaged();
    Shape shape;
    for (rest = trim(rest.substr(1)); !rest.starts_with(')');) {
      const auto [end, error] = std::from_chars(rest.begin(), rest.end(), shape.emplace_back());
      if (error != std::errc()) damaged();
      rest = trim({end, rest.end()});
      if (rest.starts_with(',')) rest = trim(rest.substr(1));
    }
    return shape;
  }

 private:
  [[noreturn]] void damaged() const { reject(name_, ": the .npy header is damaged"); }

  std::string take(InputFile& file, std::size_t count) const {
    std::string bytes = file.read_up_to(count);
    if (bytes.size() < count) reject(name_, ": the file is cut short in its .npy header");
    return bytes;
  }

  /// The text from a key's value on. Never empty.
  [[nodiscard]] std::string_view after(std::string_view key) const {
    const std::size_t colon = text_.find(':', text_.find(key));
    if (colon == std::string::npos) damaged();
    const std::string_view rest = trim(std::string_view(text_).substr(colon + 1));
    if (rest.empty()) damaged();
    return rest;
  }

  std::string name_;
  std::string text_;
};

}  // namespace

InputArray read_npy(InputFile& file) {
  const Header header(file);
  const Dtype& dtype = header.dtype();
  InputArray array{header.shape(), {}};
  if (header.fortran_order() && array.shape.size() > 1) {
    reject(file.name(), ": Fortran order is not supported; save numpy.ascontiguousarray(array)");
  }
  std::size_t left = dtype.size;
  for (const std::size_t size : array.shape) {
    if (__builtin_mul_overflow(left, size, &left)) reject(file.name(), ": the shape is impossible");
  }

  // The file's own size bounds the memory that is taken, whatever its header claims.
  array.values.reserve(std::min<std::size_t>(left, file.remaining().value_or(0)) / dtype.size);
  while (left > 0) {
    const std::size_t wanted = std::min(left, std::size_t{1} << 20);
    const std::string bytes = file.read_up_to(wanted);
    if (bytes.size() < wanted) {
      reject(file.name(), ": the file is cut short: shape ", describe(array.shape), " needs ",
             count_of(left - bytes.size(), "more byte"));
    }
    if (!dtype.append(bytes, array.values)) {
      reject(file.name(), ": the value at flat index ", array.values.size() - 1,
             " is beyond float32");
    }
    left -= wanted;
  }
  if (!file.read_up_to(1).empty()) {
    reject(file.name(), ": there is more data after the array of shape ", describe(array.shape));
  }
  return array;
}

void write_npy(const OutputArray& array, OutputFile& file) {
  constexpr std::size_t kAlignment = 64;
  constexpr std::size_t kPrefixSize = kNpyMagic.size() + 4;
  const bool floats = std::holds_alternative<std::vector<float>>(array.values);
  std::string header = cat("{'descr': '", floats ? "<f4" : "<i8",
                           "', 'fortran_order': False, 'shape': ", describe(array.shape), ", }");
  header.append(-(kPrefixSize + header.size() + 1) % kAlignment, ' ');
  header += '\n';
  file.write(cat(kNpyMagic, '\1', '\0', static_cast<char>(header.size() % 256),
                 static_cast<char>(header.size() / 256), header));
  const auto write_values = [&](const auto& values) {
    file.write({reinterpret_cast<const char*>(values.data()), std::span(values).size_bytes()});
  };
  std::visit(write_values, array.values);
}

}  // namespace denserun::cli

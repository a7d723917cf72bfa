#include "files/npy_header.hpp"

#include <charconv>
#include <cstring>
#include <set>

namespace denserun::cli {
namespace {

constexpr std::size_t kLongestHeader = std::size_t{1} << 16;
constexpr std::size_t kMostAxes = 64;  // NumPy's own limit.

class DictionaryParser {
 public:
  DictionaryParser(std::string_view text, const std::string& name) : rest_(text), name_(name) {}

  NpyHeader parse() && {
    NpyHeader header;
    std::set<std::string_view> keys;
    parse_list("{", "}", [&] {
      const std::string_view key = parse_string();
      if (!keys.insert(key).second) damaged();
      expect(":");
      parse_value(key, header);
    });
    if (keys.size() != 3 || !trim(rest_).empty()) damaged();
    return header;
  }

 private:
  void parse_value(std::string_view key, NpyHeader& header) {
    if (key == "descr") {
      if (accept("[")) {
        reject(name_, ": the dtype is a record; save ",
               "numpy.lib.recfunctions.structured_to_unstructured(array)");
      }
      header.descr = parse_string();
    } else if (key == "fortran_order") {
      header.fortran_order = accept("True");
      if (!header.fortran_order) expect("False");
    } else if (key == "shape") {
      parse_list("(", ")", [&] { header.shape.push_back(parse_size()); });
      if (header.shape.size() > kMostAxes) {
        reject(name_, ": the array has more axes than the limit of ", kMostAxes);
      }
    } else {
      damaged();
    }
  }

  void parse_list(std::string_view open, std::string_view close, auto parse_item) {
    expect(open);
    while (!accept(close)) {
      parse_item();
      if (!accept(",")) return expect(close);
    }
  }

  std::string_view parse_string() {
    if (accept("\"")) return take_until(rest_, '"');
    expect("'");
    return take_until(rest_, '\'');
  }

  std::size_t parse_size() {
    rest_ = trim(rest_);
    std::size_t size = 0;
    const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), size);
    if (error != std::errc()) damaged();
    rest_ = {end, rest_.end()};
    accept("L");  // Python 2's mark of a long integer.
    return size;
  }

  bool accept(std::string_view token) {
    rest_ = trim(rest_);
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) damaged();
  }

  [[noreturn]] void damaged() const { reject(name_, ": the .npy header is damaged"); }

  std::string_view rest_;
  const std::string& name_;
};

std::string read_header_bytes(InputFile& file, std::size_t count) {
  std::string bytes = file.read_up_to(count);
  if (bytes.size() < count) reject(file.name(), ": the file is cut short in its .npy header");
  return bytes;
}

}  // namespace

NpyHeader read_npy_header(InputFile& file) {
  const int version = static_cast<unsigned char>(read_header_bytes(file, 2)[0]);
  if (version < 1 || version > 3) {
    reject(file.name(), ": .npy version ", version, " is not supported");
  }
  const std::string size_bytes = read_header_bytes(file, version == 1 ? 2 : 4);
  std::uint32_t size = 0;
  std::memcpy(&size, size_bytes.data(), size_bytes.size());
  if (size > kLongestHeader) {
    reject(file.name(), ": the .npy header is longer than the limit of ", kLongestHeader, " bytes");
  }
  return DictionaryParser(read_header_bytes(file, size), file.name()).parse();
}

std::string format_npy_header(const NpyHeader& header) {
  constexpr std::size_t kAlignment = 64;
  constexpr std::size_t kPrefixSize = kNpyMagic.size() + 4;
  constexpr std::size_t kRoomForFirstAxis = 21;
  std::string text = cat("{'descr': '", header.descr,
                         "', 'fortran_order': ", header.fortran_order ? "True" : "False",
                         ", 'shape': ", describe(header.shape), ", }");
  if (!header.shape.empty()) text.append(kRoomForFirstAxis - cat(header.shape[0]).size(), ' ');
  text.append(-(kPrefixSize + text.size() + 1) % kAlignment, ' ');
  text += '\n';
  return cat(kNpyMagic, '\1', '\0', static_cast<char>(text.size() % 256),
             static_cast<char>(text.size() / 256), text);
}

}  // namespace denserun::cli

#include "csv.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
#include <optional>

namespace denserun::cli {
namespace {

/// Goes through a double, so that a number too small for a float becomes zero and not an error.
std::optional<double> parse_number(std::string_view cell) {
  if (cell.starts_with('+') && !cell.starts_with("+-")) cell.remove_prefix(1);
  double number = 0;
  const auto [end, error] = std::from_chars(cell.begin(), cell.end(), number);
  if (end != cell.end() || error == std::errc::invalid_argument) return std::nullopt;
  if (error == std::errc()) return number;
  const bool tiny = cell.find('-', 1) != std::string_view::npos;
  return tiny ? 0 : std::numeric_limits<double>::max();
}

std::string excerpt(std::string_view cell) {
  constexpr std::size_t kLongest = 40;
  return cat(quote(cell.substr(0, kLongest)), cell.size() > kLongest ? "..." : "");
}

class CsvReader {
 public:
  CsvReader(const std::string& name, std::size_t width) : name_(name), width_(width) {}

  InputArray read(std::string_view text) && {
    if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
    if (text.find('\0') != std::string_view::npos) {
      reject(name_, ": this is neither .npy nor UTF-8 text; save it as plain CSV");
    }
    const char line_end = text.find('\n') == std::string_view::npos ? '\r' : '\n';
    for (text = text.substr(0, text.find_last_not_of(" \t\r\n") + 1); !text.empty(); ++line_) {
      const std::string_view line = trim(take_until(text, line_end));
      // In a single column, a blank line is how a missing value looks.
      if (!line.empty() || width_ == 1) read_line(line);
    }
    if (values_.empty()) reject(name_, ": there are no rows");
    return {{values_.size() / width_, width_}, std::move(values_)};
  }

 private:
  void read_line(std::string_view line) {
    const auto cells = static_cast<std::size_t>(std::ranges::count(line, ',')) + 1;
    if (cells != width_) {
      const bool other_separator = line.find_first_of(";\t") != std::string_view::npos;
      reject(name_, ':', line_, ": the line has ", count_of(cells, "value"),
             ", but the model takes ", width_,
             other_separator ? "; only commas can separate them" : "");
    }
    for (std::size_t column = 1; column <= width_; ++column) {
      values_.push_back(read_cell(trim(take_until(line, ',')), column));
    }
  }

  [[nodiscard]] float read_cell(std::string_view cell, std::size_t column) const {
    const auto complain = [&](const auto&... reason) {
      reject(name_, ':', line_, ": column ", column, ": ", reason...);
    };
    if (cell.empty()) complain("the cell is empty");
    const std::optional<double> number = parse_number(cell);
    if (!number) {
      complain(excerpt(cell), " is not a number",
               values_.size() < width_ ? "; the file must have no header or quotes" : "");
    }
    const auto value = static_cast<float>(*number);
    if (std::isinf(value) && std::isfinite(*number)) complain(excerpt(cell), " is beyond float32");
    return value;
  }

  const std::string& name_;
  std::size_t width_;
  std::size_t line_ = 1;
  std::vector<float> values_;
};

}  // namespace

InputArray read_csv(std::string_view text, const std::string& name, std::size_t width) {
  return CsvReader(name, width).read(text);
}

void write_csv(const OutputArray& array, OutputFile& file) {
  constexpr std::size_t kBufferSize = std::size_t{1} << 16;
  std::string text;
  const auto write_values = [&](const auto& values) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      append(text, values[i]);
      text += (i + 1) % array.width == 0 ? '\n' : ',';
      if (text.size() >= kBufferSize) file.write(std::exchange(text, {}));
    }
  };
  std::visit(write_values, array.values);
  file.write(text);
}

}  // namespace denserun::cli

#include "text_lines.hpp"

#include <algorithm>
#include <array>

#include "array.hpp"

namespace denserun::cli {
namespace {

constexpr std::size_t kBlockBytes = std::size_t{1} << 16;
constexpr char32_t kReplacementCharacter = 0xFFFD;

void append_utf8(std::string& text, char32_t character) {
  constexpr std::array<unsigned, 4> kLead{0x00, 0xC0, 0xE0, 0xF0};
  int more = character < 0x80 ? 0 : character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
  text += static_cast<char>(kLead[more] | character >> (6 * more));
  while (more-- > 0) text += static_cast<char>(0x80 | (character >> (6 * more) & 0x3F));
}

/// Appends the whole characters of `bytes` to `text`, and returns how many bytes they took.
std::size_t append_utf16(std::string& text, std::string_view bytes, bool big_endian) {
  const auto unit_at = [&](std::size_t at) -> char32_t {
    const auto first = static_cast<unsigned char>(bytes[at]);
    const auto second = static_cast<unsigned char>(bytes[at + 1]);
    return big_endian ? first << 8 | second : second << 8 | first;
  };
  std::size_t at = 0;
  for (; at + 2 <= bytes.size(); at += 2) {
    char32_t character = unit_at(at);
    const bool starts_pair = (character & 0xFC00) == 0xD800;
    if (starts_pair && at + 4 > bytes.size()) break;
    if (starts_pair && (unit_at(at + 2) & 0xFC00) == 0xDC00) {
      at += 2;
      character = 0x10000 + ((character & 0x3FF) << 10 | (unit_at(at) & 0x3FF));
    } else if ((character & 0xF800) == 0xD800) {
      character = kReplacementCharacter;
    }
    append_utf8(text, character);
  }
  return at;
}

}  // namespace

TextLines::TextLines(InputFile file, std::string_view start, std::size_t longest_line, Flaws flaws)
    : file_(std::move(file)),
      size_(file_.remaining()),
      longest_line_(longest_line),
      flaws_(flaws),
      encoding_(take_encoding(start)),
      block_(kBlockBytes, '\0') {
  decode(start);
}

TextLines::Encoding TextLines::take_encoding(std::string_view& start) {
  for (const auto& [mark, encoding] :
       {std::pair<std::string_view, Encoding>{"\xEF\xBB\xBF", Encoding::kBytes},
        {"\xFF\xFE", Encoding::kUtf16Little},
        {"\xFE\xFF", Encoding::kUtf16Big}}) {
    if (!start.starts_with(mark)) continue;
    start.remove_prefix(mark.size());
    return encoding;
  }
  // With no mark, UTF-16 shows in the zero bytes of its ASCII characters.
  if (start.size() < 4 || (start[0] == '\0' && start[1] == '\0')) return Encoding::kBytes;
  if (start[1] == '\0' && start[3] == '\0') return Encoding::kUtf16Little;
  if (start[0] == '\0' && start[2] == '\0') return Encoding::kUtf16Big;
  return Encoding::kBytes;
}

std::optional<std::string_view> TextLines::next() {
  while (is_cut_) take_piece();
  if (!peek(0)) return std::nullopt;
  ++number_;
  return take_piece();
}

std::string_view TextLines::take_piece() {
  const std::size_t whole = measure_line();
  const std::size_t size = std::min(whole, longest_line_);
  is_cut_ = size < whole;
  const std::size_t ending = is_cut_ ? 0 : measure_ending(size);
  const std::string_view line = std::string_view(text_).substr(given_, size);
  given_ += size + ending;
  return line;
}

std::size_t TextLines::measure_line() {
  const auto ends_line = [](char byte) { return byte == '\n' || byte == '\r'; };
  for (std::size_t size = 0;;) {
    const std::string_view rest = std::string_view(text_).substr(given_);
    size = std::find_if(rest.begin() + size, rest.end(), ends_line) - rest.begin();
    if (size > longest_line_) {
      if (flaws_ == Flaws::kPassed) return size;
      reject(name(), ':', number_, ": the line is longer than the limit of ", longest_line_,
             " bytes; put each row on a line of its own");
    }
    if (size < rest.size() || !read_more()) return size;
  }
}

std::size_t TextLines::measure_ending(std::size_t line_size) {
  const std::optional<char> first = peek(line_size);
  if (first != '\r') return first ? 1 : 0;
  const std::optional<char> second = peek(line_size + 1);
  if (second == '\n') return 2;
  // Windows makes CR CR LF of a CRLF that is written in text mode, as by Python's csv module.
  return second == '\r' && peek(line_size + 2) == '\n' ? 3 : 1;
}

std::optional<char> TextLines::peek(std::size_t ahead) {
  while (given_ + ahead >= text_.size()) {
    if (!read_more()) return std::nullopt;
  }
  return text_[given_ + ahead];
}

bool TextLines::read_more() {
  if (at_end_) return false;
  text_.erase(0, std::exchange(given_, 0));
  const std::size_t count = file_.read_some(block_);
  at_end_ = count == 0;
  if (at_end_ && !undecoded_.empty() && flaws_ == Flaws::kRefused) {
    reject(name(), ": the file is cut short within a UTF-16 character");
  }
  decode({block_.data(), count});
  return !at_end_;
}

void TextLines::decode(std::string_view bytes) {
  const std::size_t known = text_.size();
  if (encoding_ == Encoding::kBytes) {
    text_ += bytes;
  } else {
    undecoded_ += bytes;
    undecoded_.erase(0, append_utf16(text_, undecoded_, encoding_ == Encoding::kUtf16Big));
  }
  if (flaws_ == Flaws::kRefused && text_.find('\0', known) != std::string::npos) {
    reject(name(), ": this is neither .npy nor text in UTF-8 or UTF-16; save it as plain CSV");
  }
}

std::optional<double> TextLines::fraction_read() const {
  if (size_.value_or(0) == 0) return std::nullopt;
  const std::uint64_t left = std::min(file_.remaining().value_or(0), *size_);
  return 1 - static_cast<double>(left) / static_cast<double>(*size_);
}

}  // namespace denserun::cli

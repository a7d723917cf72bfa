#include "files/text_lines.hpp"

#include <algorithm>
#include <utility>

#include "files/array.hpp"

namespace denserun::cli {
namespace {

constexpr std::size_t kBlockBytes = std::size_t{1} << 16;

}  // namespace

TextLines::TextLines(InputFile file, std::string_view start, std::size_t longest_line, Flaws flaws)
    : file_(std::move(file)),
      size_(file_.remaining()),
      longest_line_(longest_line),
      flaws_(flaws),
      utf16_(take_encoding(start)),
      block_(kBlockBytes, '\0') {
  decode(start);
}

std::optional<Utf16Decoder> TextLines::take_encoding(std::string_view& start) {
  const auto take = [&](std::string_view mark) {
    const bool is_there = start.starts_with(mark);
    if (is_there) start.remove_prefix(mark.size());
    return is_there;
  };
  // With no mark, UTF-16 shows in the zero bytes of its ASCII characters.
  const auto has_zeros = [&](std::size_t first) {
    return start.size() >= 4 && start[1 - first] != '\0' && start[first] == '\0' &&
           start[first + 2] == '\0';
  };
  if (take("\xEF\xBB\xBF")) return std::nullopt;
  if (take("\xFF\xFE") || has_zeros(1)) return Utf16Decoder("UTF-16LE");
  if (take("\xFE\xFF") || has_zeros(0)) return Utf16Decoder("UTF-16BE");
  return std::nullopt;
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
  if (at_end_ && utf16_ && utf16_->is_within_character() && flaws_ == Flaws::kRefused) {
    reject(name(), ": the file is cut short within a UTF-16 character");
  }
  decode({block_.data(), count});
  return !at_end_;
}

void TextLines::decode(std::string_view bytes) {
  const std::size_t known = text_.size();
  if (utf16_) {
    utf16_->append(bytes, text_);
  } else {
    text_ += bytes;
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

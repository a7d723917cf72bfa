#include "files/utf16.hpp"

#include <cerrno>
#include <cstdint>
#include <system_error>

namespace denserun::cli {
namespace {

iconv_t open_converter(const char* encoding) {
  iconv_t converter = ::iconv_open("UTF-8", encoding);
  if (reinterpret_cast<std::intptr_t>(converter) == -1)
    throw std::system_error(errno, std::generic_category(),
                            "this system's iconv cannot read UTF-16");
  return converter;
}

}  // namespace

Utf16Decoder::Utf16Decoder(const char* encoding)
    : converter_(open_converter(encoding), ::iconv_close) {}

void Utf16Decoder::append(std::string_view bytes, std::string& text) {
  constexpr std::string_view kReplacement = "\uFFFD";
  undecoded_ += bytes;
  char* from = undecoded_.data();
  std::size_t left = undecoded_.size();
  std::size_t room = left / 2 * 3;
  text.resize(text.size() + room);
  char* to = text.data() + text.size() - room;
  while (::iconv(converter_.get(), &from, &left, &to, &room) == SIZE_MAX && errno == EILSEQ) {
    from += 2;
    left -= 2;
    to += kReplacement.copy(to, room);
    room -= kReplacement.size();
  }
  text.resize(text.size() - room);
  undecoded_.erase(0, undecoded_.size() - left);
}

}  // namespace denserun::cli

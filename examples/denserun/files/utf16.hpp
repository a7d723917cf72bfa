#pragma once

#include <iconv.h>

#include <memory>
#include <string>
#include <string_view>

namespace denserun::cli {

/// Turns UTF-16 into UTF-8, a piece at a time. Half of a surrogate pair becomes U+FFFD.
class Utf16Decoder {
 public:
  /// `encoding` is "UTF-16LE" or "UTF-16BE".
  explicit Utf16Decoder(const char* encoding);

  void append(std::string_view bytes, std::string& text);

  /// Whether the bytes so far end within a character.
  [[nodiscard]] bool is_within_character() const { return !undecoded_.empty(); }

 private:
  std::unique_ptr<std::remove_pointer_t<iconv_t>, int (*)(iconv_t)> converter_;
  std::string undecoded_;
};

}  // namespace denserun::cli

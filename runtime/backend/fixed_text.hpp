#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace denserun {

/// Text held in place, so that a struct of it can be sent to another process. Longer text is cut.
template <std::size_t kCapacity>
class FixedText {
 public:
  FixedText() = default;
  explicit FixedText(std::string_view text) { text.copy(characters_.data(), kCapacity); }

  [[nodiscard]] std::string_view view() const {
    return {characters_.begin(), std::find(characters_.begin(), characters_.end(), '\0')};
  }

 private:
  std::array<char, kCapacity> characters_{};
};

}  // namespace denserun

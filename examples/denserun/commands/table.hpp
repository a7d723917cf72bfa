#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "support/text.hpp"

namespace denserun::cli {

using Texts = std::vector<std::string>;

/// One line per row, in aligned columns. A row's last cell may be of any width.
inline std::string format_table(const std::vector<Texts>& rows) {
  std::vector<std::size_t> widths;
  for (const Texts& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i + 1 < row.size(); ++i)
      widths[i] = std::max(widths[i], printable(row[i]).size());
  }
  std::string text;
  for (const Texts& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string cell = printable(row[i]);
      text += cell + std::string(std::max(widths[i], cell.size()) + 2 - cell.size(), ' ');
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

}  // namespace denserun::cli

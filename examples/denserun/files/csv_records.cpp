#include "files/csv_records.hpp"

#include <algorithm>

#include "files/array.hpp"
#include "files/csv_cells.hpp"

namespace denserun::cli {
namespace {

constexpr std::string_view kSeparators = ",;|\t ";

bool is_comment(std::string_view line) {
  line = trim(line);
  return line.starts_with('#') &&
         !is_spreadsheet_error(line.substr(0, line.find_first_of(kSeparators)));
}

/// Whether a quoted cell is open after `line`. Only a quote at a cell's start opens one, which
/// spares the one in `5" screens`.
bool leaves_quote_open(std::string_view line, bool is_open) {
  for (std::size_t at = line.find('"'); at != std::string_view::npos; at = line.find('"', at + 1)) {
    if (!is_open) {
      is_open = at == 0 || contains(kSeparators, line.substr(at - 1, 1));
    } else if (line.substr(at + 1).starts_with('"')) {
      ++at;
    } else {
      is_open = false;
    }
  }
  return is_open;
}

}  // namespace

bool CsvRecords::next(Record& record) {
  while (const std::optional<std::string_view> line = lines_.next()) {
    // Tabs alone are not blank: they are a row of empty cells.
    if (line->find_first_not_of(' ') == std::string_view::npos) {
      if (!blank_line_) blank_line_ = lines_.number();
      continue;
    }
    record.line = lines_.number();
    record.text = *line;
    record.is_comment = is_comment(*line);
    if (record.is_comment) return true;
    record.blank_line = std::exchange(blank_line_, {});
    if (leaves_quote_open(*line, false)) complete_quoted_cell(record);
    return true;
  }
  return false;
}

/// A spreadsheet writes a wrapped heading so. The limit keeps a stray quote from filling memory.
void CsvRecords::complete_quoted_cell(Record& record) {
  constexpr std::size_t kMostAddedBytes = std::size_t{1} << 16;
  const std::size_t limit = record.text.size() + kMostAddedBytes;
  while (const std::optional<std::string_view> line = lines_.next()) {
    record.text += cat('\n', *line);
    if (record.text.size() > limit) break;
    if (!leaves_quote_open(*line, true)) return;
  }
  reject(lines_.name(), ':', record.line, ": a quote is never closed");
}

}  // namespace denserun::cli

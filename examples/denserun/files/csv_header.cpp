#include "files/csv_header.hpp"

#include <algorithm>

#include "files/array.hpp"
#include "files/csv_cells.hpp"
#include "support/columns.hpp"

namespace denserun::cli {
namespace {

std::string list_some(std::span<const std::string> names) {
  constexpr std::size_t kMostShown = 8;
  return quote_all(names.first(std::min(names.size(), kMostShown))) +
         (names.size() > kMostShown ? " and so on" : "");
}

/// One way to read a line as the header.
struct Header {
  const Record* record = nullptr;
  char separator = ',';
  std::vector<std::string> headings;
  ColumnMatch inputs;
  ColumnMatch kept;

  [[nodiscard]] std::size_t found() const { return inputs.found + kept.found; }
};

class HeaderFinder {
 public:
  HeaderFinder(std::span<const Record> sample, char likely_separator, const TensorSpec& spec,
               const ReadOptions& options, const std::string& name)
      : sample_(sample),
        likely_separator_(likely_separator),
        spec_(spec),
        options_(options),
        name_(name) {}

  std::optional<CsvLayout> find() && {
    if (options_.header.value_or(true)) choose_header();
    if (best_.record == nullptr) {
      if (options_.keep.empty()) return std::nullopt;
      reject(name_, ": no header names the column ", quote(options_.keep[0]), ", for --keep");
    }
    if (best_.inputs.found > 0) refuse_if(best_.inputs.problem);
    refuse_if(best_.kept.problem);
    refuse_if_like_a_row();
    if (best_.inputs.found == 0 && !options_.may_have_other_heading)
      require_no_names(best_.headings, spec_, cat(name_, ':', best_.record->line));

    CsvLayout layout{.separator = best_.separator,
                     .has_header = true,
                     .goes_by_name = true,
                     .cells = best_.headings.size(),
                     .values = best_.inputs.found > 0 ? best_.inputs.positions : columns_in_order(),
                     .kept = best_.kept.positions,
                     .first_line = best_.record->line + 1};
    note_what_is_skipped(layout);
    fit_to_first_row(layout);
    return layout;
  }

 private:
  /// Of the lines before the rows, it is the one that has the most names.
  void choose_header() {
    for (const Record& record : sample_) {
      for (const char separator : {likely_separator_, ',', ';', '\t', '|', ' '}) {
        consider(record, record.text, separator);
        // NumPy's savetxt writes its header as a comment.
        if (record.is_comment) consider(record, trim(record.text).substr(1), separator);
      }
      if (!record.is_comment && is_a_row(record)) return;
    }
  }

  void consider(const Record& record, std::string_view text, char separator) {
    Header header{&record, separator, split_texts(text, separator)};
    header.inputs = match_columns(spec_.columns, header.headings);
    header.kept = match_columns(options_.keep, header.headings);
    const bool replaces_comment = best_.record != nullptr && best_.record->is_comment;
    if (header.found() + (replaces_comment && !record.is_comment ? 1 : 0) <= best_.found()) return;
    // A remark or a title may well mention a column, and a row may have its name as a text.
    const bool is_whole = header.found() == spec_.columns.size() + options_.keep.size();
    const bool may_be_prose = record.is_comment || (separator == ' ' && likely_separator_ != ' ');
    if (may_be_prose && !(is_whole && fits_next_row(header))) return;
    if (!is_whole && count_values(split_cells(text, separator)) >= spec_.width()) return;
    best_ = std::move(header);
  }

  [[nodiscard]] bool is_a_row(const Record& record) const {
    const Cells cells = split_cells(record.text, likely_separator_);
    return count_values(cells) >= spec_.width() && !is_name(cells[0]);
  }

  /// The cells of the first row below `header`, if there is one.
  [[nodiscard]] Cells first_row(const Header& header) const {
    const auto row = std::ranges::find_if(sample_, [&](const Record& record) {
      return record.line > header.record->line && !record.is_comment;
    });
    return row == sample_.end() ? Cells() : split_cells(row->text, header.separator);
  }

  [[nodiscard]] bool fits_next_row(const Header& header) const {
    return first_row(header).size() == header.headings.size();
  }

  void refuse_if(const std::string& problem) const {
    if (problem.empty()) return;
    reject(name_, ':', best_.record->line, ": ", problem, "; the header has ",
           list_some(best_.headings));
  }

  /// Columns may be named 0, 1 and 2, or after years.
  void refuse_if_like_a_row() const {
    if (options_.header || best_.record->is_comment ||
        !std::ranges::all_of(best_.headings, is_value))
      return;
    reject(name_, ':', best_.record->line, ": ", excerpt(best_.record->text),
           " may be a row or the names of the columns; say which with --no-header or --header");
  }

  /// All but an index and those that are kept.
  [[nodiscard]] std::vector<std::size_t> columns_in_order() const {
    std::size_t end = best_.headings.size();
    while (end > 0 && best_.headings[end - 1].empty()) --end;
    std::vector<std::size_t> columns;
    for (std::size_t i = options_.index_column.value_or(names_index(best_.headings[0])) ? 1 : 0;
         i < end; ++i) {
      if (std::ranges::count(best_.kept.positions, i) == 0) columns.push_back(i);
    }
    if (columns.size() == spec_.width()) return columns;
    reject(name_, ':', best_.record->line, ": the header has ", count_of(columns.size(), "column"),
           " besides any index and those to keep, but the model takes ", spec_.width(),
           spec_.columns.empty() ? "; to pick its columns by name, give them to --columns"
                                 : ", which are " + list_some(spec_.columns));
  }

  void note_what_is_skipped(CsvLayout& layout) const {
    const auto is_title = [&](const Record& record) {
      return record.line < best_.record->line && !record.is_comment;
    };
    if (const auto titles = std::ranges::count_if(sample_, is_title)) {
      layout.notes.push_back(cat("skipped ", count_of(titles, "title line"), " (",
                                 excerpt(std::ranges::find_if(sample_, is_title)->text), ')'));
    }
    std::vector<std::string> ignored = best_.headings;
    for (const auto* used : {&layout.values, &layout.kept}) {
      for (const std::size_t column : *used) ignored[column].clear();
    }
    std::erase(ignored, "");
    if (!ignored.empty()) {
      layout.notes.push_back(
          cat("ignored ", count_of(ignored.size(), "column"), " (", list_some(ignored), ')'));
    }
  }

  void fit_to_first_row(CsvLayout& layout) const {
    const Cells row = first_row(best_);
    // R gives its index no heading at all.
    if (options_.index_column == true && row.size() == layout.cells + 1 && best_.inputs.found > 0) {
      ++layout.cells;
      for (auto* used : {&layout.values, &layout.kept}) {
        for (std::size_t& column : *used) ++column;
      }
      return;
    }
    // The header, the rows or both may end in separators.
    while (best_.headings[layout.cells - 1].empty() &&
           (layout.cells > row.size() || row[layout.cells - 1].empty()) && layout.cells > 1)
      --layout.cells;
    const auto rest = std::span(row).subspan(std::min(layout.cells, row.size()));
    if (std::ranges::all_of(rest, &std::string_view::empty)) layout.trailing_cells = rest.size();
  }

  std::span<const Record> sample_;
  char likely_separator_;
  const TensorSpec& spec_;
  const ReadOptions& options_;
  const std::string& name_;
  Header best_;
};

}  // namespace

std::optional<CsvLayout> lay_out_by_header(std::span<const Record> sample, char likely_separator,
                                           const TensorSpec& spec, const ReadOptions& options,
                                           const std::string& name) {
  if (spec.columns.empty() && options.keep.empty()) return std::nullopt;
  return HeaderFinder(sample, likely_separator, spec, options, name).find();
}

void require_no_names(std::span<const std::string> headings, const TensorSpec& spec,
                      const std::string& place) {
  const auto is_a_name = [](const std::string& heading) {
    return is_name(heading) && !names_index(heading);
  };
  if (spec.columns.empty() || std::ranges::none_of(headings, is_a_name)) return;
  reject(place, ": the header has ", list_some(headings), ", but the model's columns are ",
         list_some(spec.columns), "; rename them, or pass --by-position to read them in order");
}

}  // namespace denserun::cli

#include "commands/progress.hpp"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>

#include "support/text.hpp"

namespace denserun::cli {
namespace {

constexpr const char* kEraseToEndOfLine = "\x1B[K";

bool errors_go_to_terminal() {
  const char* kind = std::getenv("TERM");
  return ::isatty(STDERR_FILENO) == 1 && (kind == nullptr || std::string_view(kind) != "dumb");
}

std::string draw_bar(double fraction) {
  constexpr std::size_t kWidth = 30;
  std::string bar(static_cast<std::size_t>(fraction * kWidth), '#');
  bar.resize(kWidth, '-');
  return cat('[', bar, "] ", static_cast<int>(fraction * 100), "%  ");
}

}  // namespace

ProgressBar::ProgressBar(bool rows_are_printed)
    : is_wanted_(errors_go_to_terminal() && !(rows_are_printed && ::isatty(STDOUT_FILENO) == 1)) {}

void ProgressBar::show(std::size_t rows, std::optional<double> fraction) {
  if (!is_wanted_) return;
  // The cursor goes back to the start, so that a line of the runtime's log writes over the bar.
  const std::string line =
      cat(fraction ? draw_bar(*fraction) : "", count_of(rows, "row"), kEraseToEndOfLine, '\r');
  static_cast<void>(std::fputs(line.c_str(), stderr));
  is_shown_ = true;
}

ProgressBar::~ProgressBar() {
  if (is_shown_) static_cast<void>(std::fputs(kEraseToEndOfLine, stderr));
}

}  // namespace denserun::cli

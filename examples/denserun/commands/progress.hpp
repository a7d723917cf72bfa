#pragma once

#include <cstddef>
#include <optional>

namespace denserun::cli {

/// One line of standard error that tells how far a run has got, and is erased at the end. It shows
/// only on a terminal.
class ProgressBar {
 public:
  /// Rows that are printed to the terminal show the progress themselves.
  explicit ProgressBar(bool rows_are_printed);
  ProgressBar(ProgressBar&&) = delete;
  ~ProgressBar();

  /// With no `fraction` there is only the count.
  void show(std::size_t rows, std::optional<double> fraction);

 private:
  const bool is_wanted_;
  bool is_shown_ = false;
};

}  // namespace denserun::cli

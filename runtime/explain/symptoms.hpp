#pragma once

// What logs say when CUDA fails. The index in docs/troubleshooting.md is made from this table.

#include <optional>
#include <span>
#include <string_view>

#include "backend/fault.hpp"
#include "diagnosis/kernel_log.hpp"

namespace denserun {

/// Phrases with "; " between them, any of which may be in a line, in either case. " … " stands for
/// any text.
using Phrases = std::string_view;

struct Symptom {
  /// A log is explained by the first line of the highest rank.
  enum class Rank {
    kConsequence,  ///< It follows from almost anything.
    kWarning,      ///< Programs often go on after it.
    kFailure,
    kHardware,  ///< The kernel's word, which outweighs any program's.
  };

  Phrases phrases;
  std::string_view causes;  ///< With spaces between them, the commonest first.
  Rank rank = Rank::kFailure;
  // As denserun would meet it. A log may give the status as a bare number.
  Failure failure = Failure::kInitFailed;
  Call call = Call::kNone;
  int status = 0;
  std::optional<KernelEvent::Kind> event;  ///< The kernel's lines of this kind show it too.
};

/// Where a line shows two of the same rank, the earlier counts.
std::span<const Symptom> symptoms();

/// Text anywhere in a log that speaks for some of a symptom's causes.
struct Clue {
  Phrases phrases;
  std::string_view causes;
  std::string_view shows;  ///< Follows "line N shows ".
  bool is_weak = false;    ///< Many logs have it, whatever their trouble.
};

std::span<const Clue> clues();

/// A cause that denserun's own use of CUDA rules out.
struct ForeignCause {
  std::string_view name;
  std::string_view explanation;
  std::string_view advice;
};

std::span<const ForeignCause> foreign_causes();

}  // namespace denserun

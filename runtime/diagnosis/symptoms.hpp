#pragma once

// How failures show, and their causes by how common they are. The index in docs/errors.md
// is made from this table.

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
    kSuspect,      ///< It tells of trouble with a GPU, and not of its cause.
    kParaphrase,   ///< Everyday words that point to a cause.
    kConsequence,  ///< It follows from almost anything.
    kWarning,      ///< Programs often go on after it.
    kFailure,
    kHardware,  ///< The kernel's word, which outweighs any program's.
  };

  /// What a line must name besides, for the phrases to count.
  enum class Subject { kAny, kGpu, kDriver, kLibrary };

  /// Their names, with spaces between them. One that ends in "*" stands for all that begin so.
  std::string_view statuses{};
  Phrases phrases{};
  std::string_view causes;  ///< With spaces between them, the commonest first.
  Rank rank = Rank::kFailure;
  Subject subject = Subject::kAny;
  // As denserun would meet it.
  Failure failure = Failure::kInitFailed;
  Call call = Call::kNone;
  std::optional<KernelEvent::Kind> event{};  ///< The kernel's lines of this kind show it too.
};

/// Where a line shows two of the same rank, the earlier counts. The last is for any trouble
/// that the others leave.
std::span<const Symptom> symptoms();

/// By the status's name in its family, which for CUDA is cudart's.
const Symptom& symptom_of_status(std::string_view name);

const Symptom& symptom_of(const Fault& fault);

/// The first of its statuses, if its call could return that. Otherwise zero.
int status_of(const Symptom& symptom);

}  // namespace denserun

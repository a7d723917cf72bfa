#pragma once

// The file in which incidents outlive a restart. Each line is a record: an incident as the report
// has it, with "journal" (the format), "id" and "boot" before its fields. A later record of an id
// replaces the earlier ones. Lines are only ever added, so a power cut can spoil the last one
// alone.

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "support/json.hpp"

namespace denserun {

inline constexpr std::size_t kLargestJournal = std::size_t{256} << 10;

struct Journal {
  std::vector<Json> records;  ///< The latest of each id, in the order that those were written.
  std::size_t damaged_lines = 0;
};

/// Whether this is what a journal, even an empty or damaged one, looks like.
bool is_journal(std::string_view text);

Journal parse_journal(std::string_view text);

/// `incident` is a JSON object.
std::string journal_record(std::string_view id, std::string_view boot, std::string_view incident);

/// Adds the records, and returns when they are on the disk. A file that would pass kLargestJournal
/// is first cut to half of that, at the cost of the oldest records of the commonest kinds. Several
/// processes may share it. Throws Error (kIo), also if the file is something other than a journal.
void append_to_journal(const std::filesystem::path& path, std::string_view records);

}  // namespace denserun

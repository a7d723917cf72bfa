#include "support/journal.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <thread>

#include "denserun/error.hpp"
#include "support/file.hpp"
#include "support/scope_exit.hpp"

namespace denserun {
namespace {

constexpr std::string_view kRecordStart = R"({"journal":1,)";

/// After a power cut, the end of a file may read as zeros.
std::string_view without_zeros(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of('\0'), text.size()));
}

bool is_whole_record(const Json& record) {
  const auto has = [&](const char* key, bool (Json::*is_of_type)() const noexcept) {
    return record.contains(key) && (record[key].*is_of_type)();
  };
  const auto has_text = [&](const char* key) { return has(key, &Json::is_string); };
  constexpr std::array kTexts{"id",     "boot",       "failure",  "cause",
                              "advice", "first_seen", "last_seen"};
  // A torn line that runs into the next has some keys twice, and the later one counts.
  if (!has("journal", &Json::is_number_unsigned) || record["journal"] != 1) return false;
  return std::ranges::all_of(kTexts, has_text) && has("count", &Json::is_number_unsigned) &&
         has("device", &Json::is_number_unsigned) && has("active", &Json::is_boolean);
}

std::string cut_to_half(std::string_view text) {
  std::vector<std::pair<std::string, std::string>> kinds_and_lines;
  std::map<std::string, std::size_t> counts;
  std::size_t size = 0;
  for (const Json& record : parse_journal(text).records) {
    const std::string kind =
        to_line(Json::array({record["device"], record["failure"], record["cause"]}));
    size += kinds_and_lines.emplace_back(kind, to_line(record) + '\n').second.size();
    ++counts[kind];
  }
  while (size > kLargestJournal / 2) {
    const auto count = [&](const auto& each) { return counts[each.first]; };
    const auto oldest = std::ranges::max_element(kinds_and_lines, {}, count);
    --counts[oldest->first];
    size -= oldest->second.size();
    kinds_and_lines.erase(oldest);
  }
  std::string kept;
  for (const auto& [kind, line] : kinds_and_lines) kept += line;
  return kept;
}

[[noreturn]] void refuse_journal(const std::filesystem::path& path, const std::string& reason) {
  throw Error(ErrorCode::kIo, cat(printable(path.string()), ": ", reason));
}

/// Another process may have stopped while it held the lock, and that must not hold up this one.
void lock_soon(const Descriptor& file, const std::filesystem::path& path) {
  constexpr int kTries = 100;
  for (int tries = 1; ::flock(file.get(), LOCK_EX | LOCK_NB) != 0; ++tries) {
    if (errno != EWOULDBLOCK) refuse_journal(path, std::generic_category().message(errno));
    if (tries == kTries) refuse_journal(path, "another process keeps it locked");
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

/// Another process may replace the file while this one waits for the lock.
Descriptor lock_journal(const std::filesystem::path& path) {
  while (true) {
    Descriptor file(::open(path.c_str(), O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0644));
    struct stat opened {};
    struct stat named {};
    if (!file || ::fstat(file.get(), &opened) != 0)
      refuse_journal(path, std::generic_category().message(errno));
    lock_soon(file, path);
    if (!S_ISREG(opened.st_mode)) refuse_journal(path, "it is not a regular file");
    if (::stat(path.c_str(), &named) == 0 && named.st_ino == opened.st_ino) return file;
  }
}

}  // namespace

bool is_journal(std::string_view text) {
  text = trim(without_zeros(text));
  const std::string_view start = text.substr(0, std::min(text.find('\0'), kRecordStart.size()));
  return kRecordStart.starts_with(start) || contains(text, cat('\n', kRecordStart));
}

Journal parse_journal(std::string_view text) {
  Journal journal;
  while (!text.empty()) {
    const std::string_view line = trim(without_zeros(take_until(text, '\n')));
    if (line.empty()) continue;
    Json record = line.starts_with(kRecordStart) ? parse_shallow(line) : Json();
    if (!is_whole_record(record)) {
      ++journal.damaged_lines;
      continue;
    }
    std::erase_if(journal.records, [&](const Json& old) { return old["id"] == record["id"]; });
    journal.records.push_back(std::move(record));
  }
  return journal;
}

std::string journal_record(std::string_view id, std::string_view boot, std::string_view incident) {
  return cat(kRecordStart, R"("id":)", to_line(id), R"(,"boot":)", to_line(boot), ',',
             incident.substr(1), '\n');
}

void append_to_journal(const std::filesystem::path& path, std::string_view records) {
  const Descriptor file = lock_journal(path);
  // A child that the host forks meanwhile would otherwise keep the lock.
  const ScopeExit unlock([&] { ::flock(file.get(), LOCK_UN); });
  const std::string text = read_file(path, 4 * kLargestJournal);
  if (!is_journal(text)) refuse_journal(path, "it is not a denserun journal, and is left as it is");

  const std::string addition = cat(text.empty() || text.ends_with('\n') ? "" : "\n", records);
  if (text.size() + addition.size() > kLargestJournal)
    return write_file(path, cut_to_half(text + addition));
  errno = ENOSPC;  // What a short write means.
  if (::write(file.get(), addition.data(), addition.size()) != std::ssize(addition) ||
      ::fdatasync(file.get()) != 0)
    refuse_journal(path, std::generic_category().message(errno));
}

}  // namespace denserun

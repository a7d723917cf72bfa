#include "commands/status.hpp"

#include <algorithm>

#include "commands/commands.hpp"
#include "commands/table.hpp"
#include "files/array.hpp"
#include "files/history.hpp"
#include "files/status_file.hpp"
#include "support/file.hpp"
#include "support/metrics.hpp"

namespace denserun::cli {
namespace {

constexpr std::size_t kLargestFile = std::size_t{1} << 24;

Condition condition_of(const StatusFile& file) {
  if (file.is_stale) return Condition::kStale;
  if (file.health.state == State::kFailed) return Condition::kFailed;
  return file.health.state == State::kDegraded ? Condition::kDegraded : Condition::kHealthy;
}

Texts table_row(const std::string& path, const StatusFile& file) {
  const Health& health = file.health;
  Texts models;
  for (const ModelHealth& model : health.models)
    models.push_back(cat(model.name, ':', to_string(model.serving)));
  Texts causes;
  for (const Incident& incident : health.incidents) {
    if (!incident.active) continue;
    causes.push_back(health.gpus.size() > 1 ? cat(incident.cause, " on GPU ", incident.device)
                                            : incident.cause);
  }
  if (health.restart_required) causes.emplace_back("restart required");
  return {path,
          file.is_stale ? "stale" : to_string(health.state),
          cat(file.age_seconds, 's'),
          cat(health.gpu_rows),
          cat(health.cpu_rows),
          join(models, " "),
          join(causes, ", ")};
}

/// The files that have been read so far, in each of the formats.
class Overview {
 public:
  /// Throws Error if it cannot be read.
  Condition add(const std::string& path) {
    const std::string text = read_file(path, kLargestFile);
    // A status file that is cut short must not pass for an empty journal.
    if (contains(text, "\"journal\":1") && is_journal(text)) {
      list_.push_back({{"file", path}});
      add_history(path, text);
      return Condition::kHealthy;
    }
    const StatusFile file = StatusFile::parse(path, text);
    table_.push_back(table_row(path, file));
    metrics_.add(file.health, {path, file.age_seconds, file.is_stale});
    list_.push_back(file.report);
    list_.back().update(
        {{"file", path}, {"age_seconds", file.age_seconds}, {"stale", file.is_stale}});
    if (const Json journal = file.report.value("journal_file", Json()); journal.is_string())
      add_journal_of_service(journal.get<std::string>());
    return condition_of(file);
  }

  [[nodiscard]] std::string in(StatusFormat format) const {
    if (format == StatusFormat::kPrometheus) return metrics_.to_text();
    if (format == StatusFormat::kJson) return to_text(list_);
    Texts parts = histories_;
    if (table_.size() > 1 || parts.empty()) parts.insert(parts.begin(), format_table(table_));
    return join(parts, "\n");
  }

 private:
  /// It is made at the first incident. One that cannot be read says nothing of the service's
  /// health.
  void add_journal_of_service(const std::string& path) try {
    add_history(path, is_there(path) ? read_file(path, kLargestFile) : "");
  } catch (const Error& error) {
    say(cat("warning: ", error.what()));
  }

  void add_history(const std::string& path, const std::string& text) {
    const Journal journal = parse_journal(text);
    list_.back()["journal"] = journal.records;
    const std::string history = describe_history(path, journal);
    if (std::ranges::count(histories_, history) == 0) histories_.push_back(history);
  }

  std::vector<Texts> table_{{"FILE", "STATE", "AGE", "GPU ROWS", "CPU ROWS", "MODELS", "CAUSES"}};
  Texts histories_;
  Json list_ = Json::array();
  Metrics metrics_;
};

}  // namespace

Condition print_status(const std::vector<std::string>& files, StatusFormat format) {
  Condition worst = Condition::kHealthy;
  Overview overview;
  for (auto path = files.begin(); path != files.end(); ++path) {
    if (std::find(files.begin(), path, *path) != path) continue;
    try {
      worst = std::max(worst, overview.add(*path));
    } catch (const Error& error) {
      say(cat("error: ", error.what()));
      worst = std::max(worst, Condition::kUnreadable);
    }
  }
  OutputFile::standard_output().write(overview.in(format));
  return worst;
}

}  // namespace denserun::cli

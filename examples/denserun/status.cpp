#include "status.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "array.hpp"
#include "commands.hpp"
#include "status_file.hpp"
#include "support/file.hpp"
#include "support/metrics.hpp"
#include "table.hpp"

namespace denserun::cli {
namespace {

using Json = nlohmann::ordered_json;

Condition condition_of(const StatusFile& file) {
  if (file.is_stale) return Condition::kStale;
  if (file.health.state == State::kFailed) return Condition::kFailed;
  return file.health.state == State::kDegraded ? Condition::kDegraded : Condition::kHealthy;
}

Cells table_row(const std::string& path, const StatusFile& file) {
  const Health& health = file.health;
  Cells models;
  for (const ModelHealth& model : health.models)
    models.push_back(cat(model.name, ':', to_string(model.serving)));
  Cells causes;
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

}  // namespace

Condition print_status(const std::vector<std::string>& files, StatusFormat format) {
  Condition worst = Condition::kHealthy;
  std::vector<Cells> table{{"FILE", "STATE", "AGE", "GPU ROWS", "CPU ROWS", "MODELS", "CAUSES"}};
  Json list = Json::array();
  Metrics metrics;
  for (auto path = files.begin(); path != files.end(); ++path) {
    if (std::find(files.begin(), path, *path) != path) continue;
    try {
      const StatusFile file = StatusFile::read(*path);
      worst = std::max(worst, condition_of(file));
      table.push_back(table_row(*path, file));
      metrics.add(file.health, {*path, file.age_seconds, file.is_stale});
      list.push_back(file.report);
      list.back().update(
          {{"file", *path}, {"age_seconds", file.age_seconds}, {"stale", file.is_stale}});
    } catch (const Error& error) {
      say(cat("error: ", error.what()));
      worst = std::max(worst, Condition::kUnreadable);
    }
  }
  OutputFile output = OutputFile::standard_output();
  if (format == StatusFormat::kTable) output.write(format_table(table));
  if (format == StatusFormat::kPrometheus) output.write(metrics.to_text());
  if (format == StatusFormat::kJson)
    output.write(printable_lines(list.dump(2, ' ', false, Json::error_handler_t::replace)) + '\n');
  return worst;
}

}  // namespace denserun::cli

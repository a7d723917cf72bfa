#include "status.hpp"

#include <algorithm>
#include <ctime>
#include <nlohmann/json.hpp>

#include "array.hpp"
#include "commands.hpp"
#include "support/file.hpp"
#include "support/metrics.hpp"
#include "table.hpp"

namespace denserun::cli {
namespace {

using Json = nlohmann::ordered_json;

constexpr double kMissedHeartbeats = 3;
constexpr double kUsualHeartbeatSeconds = 10;

struct Service {
  std::string file;
  Json report;
  std::int64_t age_seconds = 0;
  bool stale = false;

  [[nodiscard]] std::string state() const {
    return stale ? "stale" : report.at("state").get<std::string>();
  }
};

std::int64_t seconds_since(const std::string& utc, const std::string& file) {
  std::tm fields{};
  if (::strptime(utc.c_str(), "%Y-%m-%dT%H:%M:%SZ", &fields) == nullptr)
    reject(printable(file), ": updated_at is ", quote(utc), ", which is no time");
  return std::time(nullptr) - ::timegm(&fields);
}

Service read_service(const std::string& file) {
  Service service{file, Json::parse(read_file(file, std::size_t{1} << 24))};
  const Json& report = service.report;
  if (report.at("schema") != 1)
    reject(printable(file), ": schema ", printable(report.at("schema").dump()),
           " is not supported");
  service.age_seconds = seconds_since(report.at("updated_at").get<std::string>(), file);
  const double heartbeat = report.value("heartbeat_seconds", kUsualHeartbeatSeconds);
  // A time in the future means that the clock was set back, and a live service would have followed.
  service.stale =
      static_cast<double>(std::abs(service.age_seconds)) > kMissedHeartbeats * heartbeat;
  return service;
}

Condition condition_of(const Service& service) {
  const std::string state = service.state();
  if (state == "healthy" || state == "starting") return Condition::kHealthy;
  if (state == "degraded") return Condition::kDegraded;
  return state == "stale" ? Condition::kStale : Condition::kFailed;
}

std::string text(const Json& object, const char* key) { return object.at(key).get<std::string>(); }
std::uint64_t count(const Json& object, const char* key) {
  return object.at(key).get<std::uint64_t>();
}

Cells table_row(const Service& service) {
  Cells models;
  for (const Json& model : service.report.at("models"))
    models.push_back(cat(text(model, "name"), ':', text(model, "serving")));
  Cells causes;
  for (const Json& incident : service.report.at("incidents")) {
    if (incident.at("active").get<bool>()) causes.push_back(text(incident, "cause"));
  }
  if (service.report.at("restart_required").get<bool>()) causes.emplace_back("restart required");
  const Json& rows = service.report.at("rows");
  return {service.file,
          service.state(),
          cat(service.age_seconds, 's'),
          cat(count(rows, "gpu")),
          cat(count(rows, "cpu")),
          join(models, " "),
          join(causes, ", ")};
}

}  // namespace

Condition print_status(const std::vector<std::string>& files, StatusFormat format) {
  Condition worst = Condition::kHealthy;
  std::vector<Cells> table{{"FILE", "STATE", "AGE", "GPU ROWS", "CPU ROWS", "MODELS", "CAUSES"}};
  Json list = Json::array();
  Metrics metrics;
  const auto unreadable = [&](const std::string& reason) {
    say("error: " + reason);
    worst = std::max(worst, Condition::kUnreadable);
  };
  for (auto file = files.begin(); file != files.end(); ++file) {
    if (std::find(files.begin(), file, *file) != file) continue;
    try {
      const Service service = read_service(*file);
      worst = std::max(worst, condition_of(service));
      table.push_back(table_row(service));
      metrics.add(service.report, {service.file, service.age_seconds, service.stale});
      list.push_back(service.report);
      list.back().update(
          {{"file", *file}, {"age_seconds", service.age_seconds}, {"stale", service.stale}});
    } catch (const Json::exception& error) {
      unreadable(
          cat(printable(*file), ": this is not a denserun status file: ", printable(error.what())));
    } catch (const Error& error) {
      unreadable(error.what());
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

#include "status.hpp"

#include <algorithm>
#include <ctime>
#include <nlohmann/json.hpp>

#include "array.hpp"
#include "commands.hpp"
#include "support/file.hpp"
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
    reject(printable(file), ": schema ", report.at("schema").dump(), " is not supported");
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

/// Prometheus's text format, in which the samples of one metric must stand together.
class Metrics {
 public:
  void add(const Service& service) {
    file_ = label("file", service.file);
    const Json& report = service.report;
    for (const char* state : {"starting", "healthy", "degraded", "failed", "stale"}) {
      sample(kState, {label("state", state)}, service.state() == state ? 1 : 0);
    }
    sample(kAge, {}, service.age_seconds);
    sample(kRestart, {}, report.at("restart_required").get<bool>() ? 1 : 0);
    for (const char* processor : {"gpu", "cpu"})
      sample(kRows, {label("processor", processor)}, count(report.at("rows"), processor));
    // Sessions may share a name, and series may not.
    std::size_t session = 0;
    for (const Json& model : report.at("models")) {
      sample(kServing,
             {label("session", cat(session++)), label("model", text(model, "name")),
              label("serving", text(model, "serving"))},
             1);
    }
    for (const Json& incident : report.at("incidents")) {
      Cells labels;
      for (const char* key : {"failure", "cause", "call", "status"})
        labels.push_back(label(key, text(incident, key)));
      sample(kIncidents, labels, count(incident, "count"));
      sample(kActive, labels, incident.at("active").get<bool>() ? 1 : 0);
    }
  }

  [[nodiscard]] std::string to_text() const {
    std::string result;
    for (std::size_t i = 0; i < kFamilies.size(); ++i) {
      const auto& [name, type, help] = kFamilies[i];
      if (!samples_[i].empty())
        result += cat("# HELP ", name, ' ', help, "\n# TYPE ", name, ' ', type, '\n', samples_[i]);
    }
    return result;
  }

 private:
  struct Family {
    const char* name;
    const char* type;
    const char* help;
  };
  enum Index { kState, kAge, kRestart, kRows, kServing, kIncidents, kActive };
  static constexpr std::array kFamilies{
      Family{"denserun_state", "gauge", "1 for the runtime's state, and 0 for the others."},
      Family{"denserun_status_age_seconds", "gauge", "Time since the status file was written."},
      Family{"denserun_restart_required", "gauge", "1 if only a restart can bring the GPU back."},
      Family{"denserun_rows_total", "counter", "Rows answered."},
      Family{"denserun_model_serving", "gauge", "1 for where a model is served."},
      Family{"denserun_incidents_total", "counter", "Occurrences of an incident."},
      Family{"denserun_incident_active", "gauge",
             "1 while its fallback or workaround is in force."}};

  /// A trip through JSON makes the value valid UTF-8.
  static std::string label(std::string_view name, const std::string& value) {
    std::string result = cat(name, "=\"");
    for (const char c :
         Json::parse(Json(value).dump(-1, ' ', false, Json::error_handler_t::replace))
             .get<std::string>()) {
      if (c == '"' || c == '\\' || c == '\n') result += '\\';
      result += c == '\n' ? 'n' : c;
    }
    return result + '"';
  }

  void sample(Index family, Cells labels, auto value) {
    labels.insert(labels.begin(), file_);
    samples_[family] += cat(kFamilies[family].name, '{', join(labels, ","), "} ", value, '\n');
  }

  std::string file_;
  std::array<std::string, kFamilies.size()> samples_;
};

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
      metrics.add(service);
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
    output.write(list.dump(2, ' ', false, Json::error_handler_t::replace) + '\n');
  return worst;
}

}  // namespace denserun::cli

#pragma once

// All in the header, because both of its users already compile the JSON library.

#include <array>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "support/text.hpp"

namespace denserun {

/// Health reports as Prometheus text, in which the samples of one metric must stand together.
/// A report that lacks a key throws the JSON library's exception.
class Metrics {
 public:
  using Report = nlohmann::ordered_json;

  struct StatusFile {
    std::string path;
    std::int64_t age_seconds = 0;
    bool stale = false;
  };

  /// Adds the report of this process.
  void add(const Report& report) {
    source_.clear();
    add_samples(report, report.at("state").get<std::string>());
  }

  /// Adds a report that was read from a file, which labels its samples.
  void add(const Report& report, const StatusFile& file) {
    source_ = {label("file", file.path)};
    add_samples(report, file.stale ? "stale" : report.at("state").get<std::string>());
    sample(kState, {label("state", "stale")}, file.stale ? 1 : 0);
    sample(kAge, {}, file.age_seconds);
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
  using Labels = std::vector<std::string>;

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

  /// A trip through JSON makes the value valid UTF-8. The format can escape only a line end, so
  /// other control characters are spelled out.
  static std::string label(std::string_view name, const Report& value) {
    std::string result = cat(name, "=\"");
    const Report valid =
        Report::parse(value.dump(-1, ' ', false, Report::error_handler_t::replace));
    for (const char c : printable_lines(valid.get<std::string>())) {
      if (c == '"' || c == '\\' || c == '\n') result += '\\';
      result += c == '\n' ? 'n' : c;
    }
    return result + '"';
  }

  void add_samples(const Report& report, const std::string& current_state) {
    for (const char* state : {"starting", "healthy", "degraded", "failed"})
      sample(kState, {label("state", state)}, current_state == state ? 1 : 0);
    sample(kRestart, {}, report.at("restart_required").get<bool>() ? 1 : 0);
    for (const char* processor : {"gpu", "cpu"}) {
      sample(kRows, {label("processor", processor)},
             report.at("rows").at(processor).get<std::uint64_t>());
    }
    // Sessions may share a name, and series may not.
    std::size_t session = 0;
    for (const Report& model : report.at("models")) {
      sample(kServing,
             {label("session", cat(session++)), label("model", model.at("name")),
              label("serving", model.at("serving"))},
             1);
    }
    for (const Report& incident : report.at("incidents")) {
      Labels labels;
      for (const char* key : {"failure", "cause", "call", "status"})
        labels.push_back(label(key, incident.at(key)));
      sample(kIncidents, labels, incident.at("count").get<std::uint64_t>());
      sample(kActive, labels, incident.at("active").get<bool>() ? 1 : 0);
    }
  }

  void sample(Index family, Labels labels, auto value) {
    labels.insert(labels.begin(), source_.begin(), source_.end());
    const std::string braces = labels.empty() ? "" : cat('{', join(labels, ","), '}');
    samples_[family] += cat(kFamilies[family].name, braces, ' ', value, '\n');
  }

  Labels source_;
  std::array<std::string, kFamilies.size()> samples_;
};

}  // namespace denserun

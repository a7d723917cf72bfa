#pragma once

// All in the header, because both of its users already compile the JSON library.

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "denserun/health.hpp"
#include "support/json.hpp"
#include "support/text.hpp"

namespace denserun {

/// The health of runtimes as Prometheus text, in which the samples of one metric must stand
/// together.
class Metrics {
 public:
  struct StatusFile {
    std::string path;
    std::int64_t age_seconds = 0;
    bool stale = false;
  };

  /// Of one of a histogram's buckets, as Prometheus writes it.
  static std::string upper_bound(const Histogram& histogram, std::size_t bucket) {
    return bucket < histogram.bounds.size() ? cat(histogram.bounds[bucket]) : "+Inf";
  }

  /// Adds a runtime of this process.
  void add(const Health& health) {
    source_.clear();
    add_samples(health, false);
  }

  /// Adds one that was read from a file, which labels its samples.
  void add(const Health& health, const StatusFile& file) {
    source_ = {label("file", file.path)};
    add_samples(health, file.stale);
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
  enum Index {
    kState,
    kAge,
    kRestart,
    kRows,
    kChecked,
    kLate,
    kHedged,
    kGpuState,
    kGpuRows,
    kServing,
    kIncidents,
    kActive,
    kCallTime,
    kQueueTime,
    kJobRows
  };
  static constexpr std::array kFamilies{
      Family{"denserun_state", "gauge", "1 for the runtime's state, and 0 for the others."},
      Family{"denserun_status_age_seconds", "gauge", "Time since the status file was written."},
      Family{"denserun_restart_required", "gauge", "1 if only a restart can bring the GPU back."},
      Family{"denserun_rows_total", "counter", "Rows answered."},
      Family{"denserun_checked_rows_total", "counter", "Rows from a GPU that the CPU checked."},
      Family{"denserun_late_rows_total", "counter", "Rows answered after their call's deadline."},
      Family{"denserun_hedged_rows_total", "counter", "Rows that went around an overdue job."},
      Family{"denserun_gpu_state", "gauge", "1 for a GPU's state, and 0 for the others."},
      Family{"denserun_gpu_rows_total", "counter", "Rows that a GPU answered."},
      Family{"denserun_model_serving", "gauge", "1 for where a model is served."},
      Family{"denserun_incidents_total", "counter", "Occurrences of an incident."},
      Family{"denserun_incident_active", "gauge",
             "1 while its fallback or workaround is in force."},
      Family{"denserun_call_seconds", "histogram", "The time of each call that was answered."},
      Family{"denserun_queue_seconds", "histogram", "The time that a chunk queued for a GPU."},
      Family{"denserun_job_rows", "histogram", "The rows in each job on a GPU."}};
  static constexpr std::array kStates{State::kStarting, State::kHealthy, State::kDegraded,
                                      State::kFailed};

  /// A trip through JSON makes the value valid UTF-8. The format can escape only a line end, so
  /// other control characters are spelled out.
  static std::string label(std::string_view name, const std::string& value) {
    const Json valid =
        Json::parse(Json(value).dump(-1, ' ', false, Json::error_handler_t::replace));
    std::string result = cat(name, "=\"");
    for (const char c : printable_lines(valid.get<std::string>())) {
      if (c == '"' || c == '\\' || c == '\n') result += '\\';
      result += c == '\n' ? 'n' : c;
    }
    return result + '"';
  }

  void add_samples(const Health& health, bool is_stale) {
    for (const State state : kStates)
      sample(kState, {label("state", to_string(state))},
             !is_stale && health.state == state ? 1 : 0);
    sample(kRestart, {}, health.restart_required ? 1 : 0);
    sample(kRows, {label("processor", "gpu")}, health.gpu_rows);
    sample(kRows, {label("processor", "cpu")}, health.cpu_rows);
    sample(kChecked, {}, health.checked_rows);
    sample(kLate, {}, health.late_rows);
    sample(kHedged, {}, health.hedged_rows);
    for (const GpuHealth& gpu : health.gpus) {
      const std::string device = label("device", cat(gpu.device));
      for (const State state : kStates)
        sample(kGpuState, {device, label("state", to_string(state))}, gpu.state == state ? 1 : 0);
      sample(kGpuRows, {device}, gpu.rows);
    }
    // Sessions may share a name, and series may not.
    std::size_t session = 0;
    for (const ModelHealth& model : health.models) {
      sample(kServing,
             {label("session", cat(session++)), label("model", model.name),
              label("serving", to_string(model.serving))},
             1);
    }
    add_incidents(health);
    add_histogram(kCallTime, health.call_seconds);
    add_histogram(kQueueTime, health.queue_seconds);
    add_histogram(kJobRows, health.job_rows);
  }

  /// A runtime that has only ever had one GPU leaves out the label for it.
  void add_incidents(const Health& health) {
    const auto is_elsewhere = [&](const Incident& each) {
      return each.device != health.incidents.front().device;
    };
    const bool has_several =
        health.gpus.size() > 1 || std::ranges::any_of(health.incidents, is_elsewhere);
    for (const Incident& incident : health.incidents) {
      Labels labels{label("failure", incident.failure), label("cause", incident.cause),
                    label("call", incident.call), label("status", incident.status)};
      if (has_several) labels.push_back(label("device", cat(incident.device)));
      sample(kIncidents, labels, incident.count);
      sample(kActive, labels, incident.active ? 1 : 0);
    }
  }

  void add_histogram(Index family, const Histogram& histogram) {
    if (histogram.counts.empty()) return;
    std::uint64_t count = 0;
    for (std::size_t i = 0; i < histogram.counts.size(); ++i) {
      count += histogram.counts[i];
      sample(family, {label("le", upper_bound(histogram, i))}, count, "_bucket");
    }
    sample(family, {}, histogram.sum, "_sum");
    sample(family, {}, count, "_count");
  }

  void sample(Index family, Labels labels, auto value, std::string_view suffix = "") {
    labels.insert(labels.begin(), source_.begin(), source_.end());
    const std::string braces = labels.empty() ? "" : cat('{', join(labels, ","), '}');
    samples_[family] += cat(kFamilies[family].name, suffix, braces, ' ', value, '\n');
  }

  Labels source_;
  std::array<std::string, kFamilies.size()> samples_;
};

}  // namespace denserun

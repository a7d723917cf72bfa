#include "telemetry/report.hpp"

#include <array>
#include <ctime>
#include <nlohmann/json.hpp>

#include "denserun/doctor.hpp"
#include "denserun/drill.hpp"
#include "denserun/version.hpp"
#include "support/metrics.hpp"

namespace denserun {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kSchema = 1;

std::string in_utc(std::chrono::system_clock::time_point time) {
  const std::time_t seconds = std::chrono::system_clock::to_time_t(time);
  std::tm fields{};
  std::array<char, 32> text{};
  ::gmtime_r(&seconds, &fields);
  return {text.data(), std::strftime(text.data(), text.size(), "%Y-%m-%dT%H:%M:%SZ", &fields)};
}

Json as_json(const Incident& incident) {
  Json evidence = Json::object();
  for (const Fact& fact : incident.evidence) {
    std::visit([&](const auto& value) { evidence[fact.name] = value; }, fact.value);
  }
  return {{"failure", incident.failure},
          {"cause", incident.cause},
          {"explanation", incident.explanation},
          {"call", incident.call},
          {"status", incident.status},
          {"evidence", evidence},
          {"advice", incident.advice},
          {"actions", incident.actions},
          {"count", incident.count},
          {"active", incident.active},
          {"first_seen", in_utc(incident.first_seen)},
          {"last_seen", in_utc(incident.last_seen)},
          {"device", incident.device}};
}

Json as_json(const ModelHealth& model) {
  return {{"name", model.name}, {"serving", to_string(model.serving)}, {"hash", model.hash}};
}

Json as_json(const GpuInfo& gpu) {
  return {{"name", gpu.name},
          {"compute_capability", gpu.compute_capability},
          {"driver_version", gpu.driver_version},
          {"cudart_version", gpu.cudart_version},
          {"cublas_version", gpu.cublas_version},
          {"isolation", gpu.isolation}};
}

Json as_json(const GpuHealth& gpu) {
  Json fields{{"device", gpu.device}, {"state", to_string(gpu.state)}, {"rows", gpu.rows}};
  fields.update(as_json(gpu.info));
  fields["notes"] = gpu.notes;
  return fields;
}

Json as_json(const Histogram& histogram) {
  Json buckets = Json::object();
  for (std::size_t i = 0; i < histogram.counts.size(); ++i)
    buckets[Metrics::upper_bound(histogram, i)] = histogram.counts[i];
  return {{"sum", histogram.sum}, {"buckets", buckets}};
}

Json as_json(const Checkup::Check& check) {
  return {{"name", check.name},
          {"result", to_string(check.result)},
          {"detail", check.detail},
          {"device", check.device}};
}

Json as_json(const Checkup::Library& library) {
  return {{"path", library.path},
          {"version", library.version},
          {"problem", library.problem},
          {"known_issues", library.known_issues}};
}

Json as_json(const Drill::Rehearsal& each) {
  if (!each.obstacle.empty())
    return {{"failure", each.failure},
            {"rehearsed", false},
            {"obstacle", each.obstacle},
            {"device", each.device}};
  return {{"failure", each.failure},
          {"rehearsed", true},
          {"cause", each.cause},
          {"actions", each.actions},
          {"rows", {{"gpu", each.gpu_rows}, {"cpu", each.cpu_rows}}},
          {"refused", each.refused},
          {"right", each.right},
          {"milliseconds", each.milliseconds},
          {"device", each.device}};
}

template <class Item>
Json as_json(const std::vector<Item>& items) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(as_json(item));
  return list;
}

Json as_json(const Health& health) {
  return {{"schema", kSchema},
          {"version", version()},
          {"updated_at", in_utc(std::chrono::system_clock::now())},
          {"state", to_string(health.state)},
          {"restart_required", health.restart_required},
          {"rows", {{"gpu", health.gpu_rows}, {"cpu", health.cpu_rows}}},
          {"checked_rows", health.checked_rows},
          {"late_rows", health.late_rows},
          {"hedged_rows", health.hedged_rows},
          {"models", as_json(health.models)},
          {"incidents", as_json(health.incidents)},
          {"gpu", as_json(health.gpu)},
          {"gpus", as_json(health.gpus)},
          {"policy_hash", health.policy_hash},
          {"call_seconds", as_json(health.call_seconds)},
          {"queue_seconds", as_json(health.queue_seconds)},
          {"job_rows", as_json(health.job_rows)}};
}

/// Names and paths are bytes, and JSON must be UTF-8.
std::string as_text(const Json& report) {
  return printable_lines(report.dump(2, ' ', false, Json::error_handler_t::replace)) + '\n';
}

}  // namespace

const char* version() noexcept { return DENSERUN_VERSION; }

const char* to_string(State state) noexcept {
  constexpr std::array kNames{"starting", "healthy", "degraded", "failed"};
  return kNames[static_cast<std::size_t>(state)];
}

const char* to_string(Serving serving) noexcept {
  constexpr std::array kNames{"gpu", "gpu_workaround", "cpu", "none"};
  return kNames[static_cast<std::size_t>(serving)];
}

const char* to_string(Checkup::Check::Result result) noexcept {
  constexpr std::array kNames{"pass", "warning", "fail", "skipped"};
  return kNames[static_cast<std::size_t>(result)];
}

std::string Health::to_json() const { return as_text(as_json(*this)); }

std::string Health::to_prometheus() const {
  Metrics metrics;
  metrics.add(*this);
  return metrics.to_text();
}

std::string status_json(const Health& health, std::chrono::milliseconds heartbeat) {
  Json report = as_json(health);
  report["heartbeat_seconds"] = std::chrono::duration<double>(heartbeat).count();
  return as_text(report);
}

std::string Checkup::to_json() const {
  Json report = as_json(health);
  report.update({{"checks", as_json(checks)},
                 {"libraries", as_json(libraries)},
                 {"verdict", verdict},
                 {"fix", fix}});
  return as_text(report);
}

std::string Drill::to_json() const {
  return as_text(
      {{"schema", kSchema}, {"version", version()}, {"rehearsals", as_json(rehearsals)}});
}

}  // namespace denserun

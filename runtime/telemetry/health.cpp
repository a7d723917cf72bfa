#include "denserun/health.hpp"

#include <array>
#include <ctime>
#include <nlohmann/json.hpp>

#include "denserun/version.hpp"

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
          {"last_seen", in_utc(incident.last_seen)}};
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

template <class Item>
Json as_json(const std::vector<Item>& items) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(as_json(item));
  return list;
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

std::string Health::to_json() const {
  const Json report{{"schema", kSchema},
                    {"version", version()},
                    {"state", to_string(state)},
                    {"restart_required", restart_required},
                    {"rows", {{"gpu", gpu_rows}, {"cpu", cpu_rows}}},
                    {"checked_rows", checked_rows},
                    {"models", as_json(models)},
                    {"incidents", as_json(incidents)},
                    {"gpu", as_json(gpu)},
                    {"policy_hash", policy_hash}};
  // Names and paths are bytes, and JSON must be UTF-8.
  return report.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace denserun

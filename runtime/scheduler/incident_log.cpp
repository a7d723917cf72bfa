#include "scheduler/incident_log.hpp"

#include "support/text.hpp"
#include "telemetry/incident_text.hpp"

namespace denserun {

IncidentIds IncidentLog::report(const Source& source, const std::vector<Ladder::Episode>& episodes,
                                bool foreseen) {
  IncidentIds ids;
  const MutexLock lock(mutex_);
  if (is_closed_) return ids;
  for (const Ladder::Episode& episode : episodes) {
    const auto [id, incident, is_news] =
        book_.record(episode, source.device, clock_.now(), source.active);
    ids.insert(id);
    if (!is_news) continue;
    const MutexUnlock unlock(mutex_);
    const bool refused = !episode.actions.empty() && episode.actions.back() == Action::kFail;
    log_.write(refused ? LogLevel::kError : LogLevel::kWarning,
               narrate(incident, source.model, foreseen, source.is_one_of_several), &incident);
    if (!episode.diagnosis.scene) continue;
    investigator_.take_on(id, episode.diagnosis,
                          [this, id = id, names_device = source.is_one_of_several](
                              const Diagnosis& revised) { revise(id, revised, names_device); });
  }
  return ids;
}

void IncidentLog::revise(IncidentId id, const Diagnosis& diagnosis, bool names_device) {
  const MutexLock lock(mutex_);
  const std::optional<Incident> incident = is_closed_ ? std::nullopt : book_.revise(id, diagnosis);
  if (!incident) return;
  const MutexUnlock unlock(mutex_);
  log_.write(LogLevel::kWarning, narrate_revision(*incident, names_device), &*incident);
  on_revision_();
}

void IncidentLog::report_recovery(const Source& source, std::string_view is,
                                  std::string_view more) {
  const std::string gpu = source.is_one_of_several ? cat("GPU ", source.device) : "the GPU";
  log_.write(LogLevel::kInfo, cat("model ", quote(source.model), " is ", is, ' ', gpu, more));
}

void IncidentLog::report_loss_for_good() {
  const MutexLock lock(mutex_);
  if (is_closed_) return;
  log_.write(LogLevel::kError,
             "the GPU stays out of use until this process is restarted, or is given a policy with "
             "gpu.isolation = \"process\"");
}

void IncidentLog::close() {
  const MutexLock lock(mutex_);
  is_closed_ = true;
}

std::vector<Incident> IncidentLog::list(const IncidentIds& active) const {
  const MutexLock lock(mutex_);
  return book_.list(active);
}

}  // namespace denserun

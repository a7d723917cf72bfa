#include "telemetry/journal_writer.hpp"

#include <unistd.h>

#include <fstream>

#include "support/hash.hpp"
#include "support/journal.hpp"
#include "telemetry/report.hpp"

namespace denserun {
namespace {

/// A box with no clock of its own can start each time at the same instant, so the boot is part of
/// it.
std::string id_of(const Incident& incident, const std::string& boot) {
  return cat(
      hash_bytes(cat(boot, ' ', ::getpid(), ' ', incident.first_seen.time_since_epoch().count(),
                     ' ', incident.device, incident.failure, incident.call)));
}

}  // namespace

JournalWriter::JournalWriter(std::string path) : path_(std::move(path)) {
  std::getline(std::ifstream("/proc/sys/kernel/random/boot_id"), boot_);
}

void JournalWriter::update(const std::vector<Incident>& incidents, TimePoint now) {
  using namespace std::chrono_literals;
  const auto after = [&](Duration time) { return std::min(now, TimePoint::max() - time) + time; };
  std::map<std::string, Written> next;
  std::string records;
  TimeLimit due;
  for (const Incident& incident : incidents) {
    const std::string id = id_of(incident, boot_);
    Written& last = next[id] = written_[id];
    std::string json = incident_json(incident);
    if (json == last.json) continue;
    const bool is_news = incident.cause != last.cause || incident.evidence.size() > last.facts;
    if (!is_news && now < last.quiet_until) {
      due = earliest(due, last.quiet_until);
      continue;
    }
    records += journal_record(id, boot_, json);
    last = {incident.cause, std::max(incident.evidence.size(), last.facts), std::move(json),
            after(last.quiet_time), std::min<Duration>(2 * last.quiet_time, 1h)};
  }
  due_ = after(1min);
  if (!records.empty()) append_to_journal(path_, records);
  due_ = due;
  written_ = std::move(next);
}

}  // namespace denserun

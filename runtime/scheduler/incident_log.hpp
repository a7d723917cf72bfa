#pragma once

#include <string_view>
#include <vector>

#include "recovery/incident_book.hpp"
#include "scheduler/clock.hpp"
#include "telemetry/log.hpp"

namespace denserun {

/// Books the incidents of all of a runtime's devices, and logs those that are news. Safe from many
/// threads.
class IncidentLog {
 public:
  struct Source {
    int device;
    bool is_one_of_several;
    std::string_view model;
    IncidentIds active;  ///< On that device.
  };

  /// Refers to both arguments.
  IncidentLog(const Clock& clock, Log& log) : clock_(clock), log_(log) {}

  /// `foreseen` episodes are known issues that are being avoided.
  IncidentIds report(const Source& source, const std::vector<Ladder::Episode>& episodes,
                     bool foreseen) EXCLUDES(mutex_);
  /// Logs that a model `is` something again, such as "back on".
  void report_recovery(const Source& source, std::string_view is, std::string_view more = "");
  void report_loss_for_good() EXCLUDES(mutex_);

  /// Ignores all later reports. A runtime's end cuts every wait short, which is no GPU's fault.
  void close() EXCLUDES(mutex_);

  [[nodiscard]] std::vector<Incident> list(const IncidentIds& active) const EXCLUDES(mutex_);

 private:
  const Clock& clock_;
  Log& log_;
  mutable Mutex mutex_;
  IncidentBook book_ GUARDED_BY(mutex_);
  bool is_closed_ GUARDED_BY(mutex_) = false;
};

}  // namespace denserun

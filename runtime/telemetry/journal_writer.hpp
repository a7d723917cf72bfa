#pragma once

#include <map>
#include <string>
#include <vector>

#include "denserun/health.hpp"
#include "support/time.hpp"

namespace denserun {

/// Decides when a runtime's incidents go to the journal. A new incident or cause is written at
/// once. To spare flash storage, any other change waits out a quiet time, which doubles from a
/// minute to an hour.
class JournalWriter {
 public:
  explicit JournalWriter(std::string path);

  [[nodiscard]] const std::string& path() const { return path_; }

  /// With `now` at TimePoint::max(), nothing is held back. Throws Error, and tries again a minute
  /// later.
  void update(const std::vector<Incident>& incidents, TimePoint now);

  /// When update() next has something to write, if the incidents stay as they are.
  [[nodiscard]] TimeLimit due() const { return due_; }

 private:
  struct Written {
    std::string cause;
    std::size_t facts = 0;
    std::string json;
    TimePoint quiet_until;
    Duration quiet_time = std::chrono::minutes(1);
  };

  std::string path_;
  std::string boot_;
  std::map<std::string, Written> written_;  // By id.
  TimeLimit due_;
};

}  // namespace denserun

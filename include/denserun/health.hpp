#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "denserun/export.hpp"

namespace denserun {

enum class State {
  kStarting,  ///< The GPU has been neither admitted nor given up on.
  kHealthy,   ///< Rows run where the policy wants them, which may be the CPU.
  kDegraded,  ///< An incident is active.
  kFailed,    ///< No model may be served at all.
};

enum class LogLevel { kInfo, kWarning, kError };

/// Where a model's rows run now.
enum class Serving { kGpu, kGpuWorkaround, kCpu, kNone };

/// The names used in reports, such as "degraded" and "gpu_workaround".
DENSERUN_API const char* to_string(State state) noexcept;
DENSERUN_API const char* to_string(Serving serving) noexcept;

/// One observation that supports a diagnosis, such as free_mib = 41.
struct Fact {
  std::string name;
  std::variant<std::int64_t, std::string> value;
};

/// Something that went wrong with the GPU. Repeats are counted, not listed.
struct Incident {
  int device = 0;           ///< The number of the GPU that it happened on.
  std::string failure;      ///< The kind of failure: a key of the policy's [on_failure].
  std::string cause;        ///< Such as "handle_oom", or "unknown". Later versions add causes.
  std::string explanation;  ///< The cause in a sentence.
  std::string call;         ///< The call that failed. Empty if none did.
  std::string status;       ///< What the call returned. Empty if it returned no error.
  std::vector<Fact> evidence;
  std::string advice;                ///< What the operator should do.
  std::vector<std::string> actions;  ///< What denserun did the last time, in order.
  std::uint64_t count = 0;
  bool active = false;  ///< Whether a fallback or workaround is still in force because of it.
  std::chrono::system_clock::time_point first_seen;
  std::chrono::system_clock::time_point last_seen;
  std::vector<std::string> models = {};  ///< The names of those for which it is active.
};

struct ModelHealth {
  std::string name;
  std::string hash;
  Serving serving = Serving::kNone;
};

/// What the sessions of one name have answered.
struct ModelLoad {
  std::string name;
  std::uint64_t gpu_rows = 0;
  std::uint64_t cpu_rows = 0;
  /// The share of Health::cpu_cores that its calls of the last 5 to 10 seconds would take with no
  /// GPU. If those of all models add up to more than 1, the CPU could not carry the load.
  double cpu_share = 0;
};

/// What is known of the GPU stack. A field is empty if start-up did not get that far.
struct GpuInfo {
  std::string name;
  std::string compute_capability;
  std::string driver_version;  ///< The newest CUDA version that the driver supports.
  std::string cudart_version;
  std::string cublas_version;
  std::string isolation;  ///< "process" or "thread".
};

/// One of the GPUs that the policy selects.
struct GpuHealth {
  int device = 0;  ///< Its number, as in gpu.devices.
  /// kFailed if failures keep every model off it, even though the runtime answers elsewhere.
  State state = State::kStarting;
  std::uint64_t rows = 0;  ///< That it has answered, including any that were later done again.
  GpuInfo info;
  std::vector<std::string> notes;  ///< On what makes it slower than it might be, but is no failure.
};

/// How many values were at most each bound and above the one before.
struct Histogram {
  std::vector<double> bounds;
  std::vector<std::uint64_t> counts;  ///< One more than the bounds, for values above them all.
  double sum = 0;
};

/// A snapshot of a Runtime.
struct DENSERUN_API Health {
  State state = State::kStarting;
  /// The GPU cannot come back while this process lives.
  bool restart_required = false;
  std::string policy_hash;

  std::vector<ModelHealth> models;  ///< One per open session.
  std::vector<GpuHealth> gpus;      ///< Empty until a session has wanted one.
  GpuInfo gpu;                      ///< Of the first of `gpus`.
  std::vector<Incident> incidents;  ///< Oldest first.

  // Rows answered since the Runtime was made.
  std::uint64_t gpu_rows = 0;
  std::uint64_t cpu_rows = 0;
  std::uint64_t checked_rows = 0;  ///< Of the GPU's, by the CPU or by checksums.
  std::uint64_t late_rows = 0;     ///< Of calls that were answered after their deadlines.
  std::uint64_t hedged_rows = 0;   ///< That went elsewhere because a GPU held them up.

  Histogram call_seconds;
  Histogram queue_seconds;  ///< From when a chunk is ready until its job is formed.
  Histogram job_rows;

  std::vector<ModelLoad> load;  ///< One for each name that a session has had.
  /// That the process may use: its affinity, or its cgroup's quota if that is less.
  double cpu_cores = 0;

  /// The report that docs/monitoring.md describes.
  [[nodiscard]] std::string to_json() const;

  /// The metrics that docs/monitoring.md lists, in Prometheus's text format.
  [[nodiscard]] std::string to_prometheus() const;
};

}  // namespace denserun

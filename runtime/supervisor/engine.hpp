#pragma once

#include <sys/types.h>

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "supervisor/gpu_lane.hpp"
#include "supervisor/supervisor.hpp"
#include "telemetry/reporter.hpp"

namespace denserun {

/// All that the sessions of one runtime share, and the thread that probes the GPU for them.
class Engine {
 public:
  /// Everything that comes from the world outside.
  struct Wiring {
    Settings settings;
    std::string policy_hash;
    std::function<Connection(const Settings&, const Cure&, Log&, Patience)> launch;
    std::shared_ptr<const Clock> clock;
    RuntimeOptions callbacks;
    std::uint32_t seed = 0;
  };

  /// In a forked child the engine is leaked: its threads are not there, and its locks may be held.
  static std::shared_ptr<Engine> make(Wiring wiring);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;

  std::shared_ptr<ServedModel> open(std::shared_ptr<const ModelFile> file, std::string hash,
                                    const SessionOptions& options);
  void close(const ServedModel& model);

  /// Keeps the [cpu] keys as they are. Throws in a forked child.
  void reload(Settings next);

  [[nodiscard]] Health health() const;
  void count_rows(const Outcome& outcome, std::size_t checked_rows);

  /// Whether this is a child that inherited the engine. It must then use neither of the two below.
  [[nodiscard]] bool is_forked() const;
  Supervisor& supervisor() { return supervisor_; }
  GpuLane& lane() { return lane_; }
  Log& log() { return log_; }

 private:
  explicit Engine(Wiring wiring);
  ~Engine();

  using Policies = std::map<std::string, Settings>;  // By hash.

  [[nodiscard]] const Settings& settings() const { return policy_.load()->second; }
  void keep_cpu_keys(Settings& next);
  void report_to(const std::string& status_file);
  void start_keeper();
  void keep();

  const Wiring wiring_;
  const pid_t owner_;
  std::mutex reload_mutex_;
  // Each distinct policy is kept, so that neither a job in flight nor a forked child needs a lock.
  Policies policies_;
  std::atomic<const Policies::value_type*> policy_;
  const std::unique_ptr<ThreadPool> pool_;  // Null for one thread.
  Log log_;
  Supervisor supervisor_;
  GpuLane lane_;
  std::atomic<ModelId> next_model_ = 1;
  std::atomic<std::uint64_t> gpu_rows_ = 0;
  std::atomic<std::uint64_t> cpu_rows_ = 0;
  std::atomic<std::uint64_t> checked_rows_ = 0;
  std::mutex keeper_mutex_;
  std::thread keeper_;
  std::atomic<bool> has_reporter_ = false;  // From when there is a status file or a callback.
  std::optional<Reporter> reporter_;
};

}  // namespace denserun

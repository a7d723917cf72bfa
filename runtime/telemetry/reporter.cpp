#include "telemetry/reporter.hpp"

#include <algorithm>

#include "denserun/error.hpp"
#include "support/file.hpp"
#include "support/text.hpp"
#include "support/thread.hpp"
#include "telemetry/report.hpp"

namespace denserun {
namespace {

bool same_state(const Health& a, const Health& b) {
  return a.state == b.state && a.restart_required == b.restart_required &&
         std::ranges::equal(a.models, b.models, {}, &ModelHealth::serving, &ModelHealth::serving) &&
         std::ranges::equal(a.gpus, b.gpus, {}, &GpuHealth::state, &GpuHealth::state);
}

}  // namespace

/// Co-owned by the thread, which is left behind if it is stuck.
class Reporter::Worker {
 public:
  Worker(Options options, std::function<Health()> snapshot, Log& log)
      : snapshot_(std::move(snapshot)), log_(&log), options_(std::move(options)) {}

  void run() {
    for (bool last = false; !last;) {
      last = wait_for_work();
      try {
        if (const std::optional<Health> health = last ? last_word_ : take_snapshot())
          report(*health);
      } catch (...) {
        // From the host's callback, or a lack of memory. If it left this thread it would end the
        // host.
      }
    }
  }

  void poke() {
    const std::lock_guard lock(mutex_);
    poked_ = true;
    changed_.notify_one();
  }

  void set_status_file(std::string path) {
    const std::lock_guard lock(mutex_);
    next_status_file_ = std::move(path);
    poked_ = true;
    changed_.notify_one();
  }

  void set_last_word(Health health) {
    const std::lock_guard lock(mutex_);
    last_word_ = std::move(health);
  }

  void stop() {
    const std::scoped_lock lock(source_mutex_, mutex_);
    log_ = nullptr;
    stopping_ = true;
    changed_.notify_one();
  }

 private:
  /// Returns whether this is the end.
  bool wait_for_work() {
    std::unique_lock lock(mutex_);
    const TimeLimit heartbeat =
        options_.status_file.empty() ? TimeLimit() : steady_now() + options_.heartbeat;
    wait_within(changed_, lock, heartbeat, [&] { return poked_ || stopping_; });
    poked_ = false;
    if (next_status_file_) {
      options_.status_file = *std::exchange(next_status_file_, std::nullopt);
      writing_fails_ = false;
    }
    return stopping_;
  }

  std::optional<Health> take_snapshot() {
    const std::lock_guard lock(source_mutex_);
    return log_ == nullptr ? std::nullopt : std::optional(snapshot_());
  }

  void report(const Health& health) {
    if (!options_.status_file.empty()) write_status(health);
    if (!options_.on_state_change || health.models.empty() || (told_ && same_state(*told_, health)))
      return;
    told_ = health;
    options_.on_state_change(health);
  }

  void write_status(const Health& health) try {
    write_file(options_.status_file, status_json(health, options_.heartbeat));
    writing_fails_ = false;
  } catch (const Error& error) {
    const std::lock_guard lock(source_mutex_);
    if (std::exchange(writing_fails_, true) || log_ == nullptr) return;
    log_->write(LogLevel::kWarning, cat("no status file: ", error.what()));
  }

  // poke() is called under the lock that snapshot_ takes, so the two cannot share a mutex.
  std::mutex source_mutex_;
  const std::function<Health()> snapshot_;
  Log* log_;  // Null once the source has gone.

  std::mutex mutex_;
  std::condition_variable changed_;
  bool poked_ = true;
  bool stopping_ = false;
  std::optional<std::string> next_status_file_;
  std::optional<Health> last_word_;

  // The thread's own.
  Options options_;
  std::optional<Health> told_;
  bool writing_fails_ = false;
};

Reporter::Reporter(Options options, std::function<Health()> snapshot, Log& log)
    : worker_(std::make_shared<Worker>(std::move(options), std::move(snapshot), log)) {
  std::packaged_task<void()> task([worker = worker_] { worker->run(); });
  finished_ = task.get_future();
  thread_ = start_background_thread("denserun-status", std::move(task));
}

Reporter::~Reporter() {
  worker_->stop();
  if (finished_.wait_for(std::chrono::seconds(2)) == std::future_status::ready) {
    thread_.join();
  } else {
    thread_.detach();
  }
}

void Reporter::poke() { worker_->poke(); }

void Reporter::set_status_file(std::string path) { worker_->set_status_file(std::move(path)); }

void Reporter::set_last_word(Health health) { worker_->set_last_word(std::move(health)); }

}  // namespace denserun

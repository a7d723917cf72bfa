#pragma once

// A runtime on the simulated box, with a clock that the test moves and a log that it can read.

#include <memory>
#include <mutex>
#include <span>
#include <string>

#include "cudasim/box.hpp"
#include "denserun/runtime.hpp"
#include "support/time.hpp"
#include "testing/networks.hpp"
#include "testing/process.hpp"

namespace denserun {
class Engine;
class ServedModel;
}  // namespace denserun

namespace denserun::testing {

class FakeGpu;
class ManualClock;

/// The simulated box, made healthy with its counts at zero.
cudasim::Box& fresh_box();

/// A healthy box and a small network: where most tests start.
struct Site {
  cudasim::Box& box = fresh_box();
  Graph graph = network({12, 20, 3});
};

class Rig {
 public:
  using Served = std::shared_ptr<ServedModel>;

  /// Each of `settings` is KEY=VALUE. Hedges go by real time, so they are off unless it turns them
  /// on. With `fakes`, those are the GPUs, in place of the simulator's. The facts about the box are
  /// read under `root`.
  explicit Rig(const Words& settings = {}, std::span<FakeGpu> fakes = {},
               const std::string& root = "/");
  Rig(const Rig&) = delete;
  Rig& operator=(const Rig&) = delete;
  ~Rig();

  /// Opens a model and waits until the GPU has taken it or been given up on.
  Served open(const Graph& graph, const SessionOptions& options = {});
  Served open_without_waiting(const Graph& graph, const SessionOptions& options = {});
  void close(const Served& model);

  /// Replaces all the settings.
  void reload(const Words& settings);

  Outcome run(const Served& model, Rows& rows, Deadline deadline = {});
  /// Runs random rows, and fails the test unless they come back right.
  Outcome run_checked(const Served& model, std::size_t rows, Deadline deadline = {});

  /// Moves the clock, and returns once the background threads have done all that is then due.
  void advance(Duration time = {});

  [[nodiscard]] Engine& engine() const { return *engine_; }
  [[nodiscard]] Health health() const;
  [[nodiscard]] std::string log() const;

 private:
  mutable std::mutex log_mutex_;
  std::string log_;
  std::shared_ptr<ManualClock> clock_;
  std::shared_ptr<Engine> engine_;
};

/// "failure/cause: action, action" for each incident, with " (over)" after inactive ones.
std::string summary(const Health& health);

}  // namespace denserun::testing

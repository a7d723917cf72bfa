#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "denserun/error.hpp"
#include "denserun/export.hpp"
#include "denserun/health.hpp"
#include "denserun/model.hpp"
#include "denserun/policy.hpp"
#include "denserun/view.hpp"

namespace denserun {

/// Neither callback may use or destroy the runtime or its sessions. What they throw is ignored.
struct RuntimeOptions {
  /// Takes the log in place of standard error. It is called one message at a time, on a caller's
  /// thread or the runtime's, while others wait for the GPU, so it should be quick. A real-time
  /// caller is spared that, unless the policy may forbid the CPU.
  std::function<void(LogLevel level, std::string_view message)> on_log;
  /// Called on a thread of its own when the state, a GPU's, or where a model is served has changed.
  /// Changes in quick succession may be told as one.
  std::function<void(const Health& health)> on_state_change;
};

struct SessionOptions {
  /// Names the session in the log and in Health, and selects the policy's [model.NAME].
  std::string name = "model";
  /// The largest call expected, or 0 if unknown. Both processors are then warmed for that size
  /// before the first call. Larger calls still work.
  std::size_t max_rows = 0;
};

/// How a call was answered.
struct Outcome {
  std::size_t gpu_rows = 0;
  std::size_t cpu_rows = 0;
  /// A GPU failure, or a workaround for one, shaped this call. Runtime::health() says which.
  bool degraded = false;
  /// Every row was computed by the CPU or checked. Only `verify.mode` can make it false.
  bool verified = false;
  /// The answer came after the deadline.
  bool late = false;
};

/// What try_run returns. It is true on success; otherwise `error` is set.
struct [[nodiscard]] RunResult {
  Outcome outcome;
  std::optional<Error> error;

  explicit operator bool() const noexcept { return !error; }
};

/// How long a call is expected to take, with no wait for others. A time that has not been measured
/// yet is zero.
struct Cost {
  std::chrono::nanoseconds on_cpu{};
  /// Nothing if the call would not go to a GPU now.
  std::optional<std::chrono::nanoseconds> on_gpu = {};
};

/// Like every parameter that holds a std::optional, it is passed by reference: by value, GCC 7 and
/// later compilers disagree on where it goes.
using Deadline = std::optional<std::chrono::steady_clock::time_point>;

/// A model opened on a Runtime, which it keeps alive. All of its functions are safe from many
/// threads. A moved-from Session may only be assigned to or destroyed.
class DENSERUN_API Session {
 public:
  Session(Session&& other) noexcept;
  Session& operator=(Session&& other) noexcept;
  ~Session();

  /// Computes every row of `inputs` into `outputs`: one view per input and output, in model order,
  /// all with the same number of rows. No output may overlap another view. The memory is not
  /// touched after the call returns.
  ///
  /// With a deadline, rows move to the CPU in time to meet it if the GPU is slow to answer.
  ///
  /// Throws Error: kInvalidArgument, with nothing written, for views that do not fit or a row that
  /// has no answer, such as an id outside its table; or, where the policy forbids the CPU,
  /// kGpuUnavailable or kDeadlineExceeded, which leave the outputs unspecified.
  Outcome run(const Inputs& inputs, const Outputs& outputs, const Deadline& deadline = {}) const;

  /// The same, with the error returned and not thrown.
  RunResult try_run(const Inputs& inputs, const Outputs& outputs,
                    const Deadline& deadline = {}) const noexcept;

  /// For a host that must decide whether to take a call of that many rows. It never waits.
  [[nodiscard]] Cost cost(std::size_t rows) const;

  /// Serves `model` in place of the present one, and loses no call. Each call is answered by one
  /// version, and once this returns, none is using the old one. The new one goes to the GPU when
  /// the old one has left it; meanwhile the CPU answers, or calls wait, as after Runtime::open.
  ///
  /// Throws Error and changes nothing: kInvalidArgument if the rows of its inputs or outputs have
  /// other shapes, types or columns, or in a child that inherited the runtime; kResourceExhausted.
  void replace(const Model& model) const;

  /// Waits until each GPU has been admitted for this model or given up on, until the doubtful
  /// answers of earlier calls have been judged, and until the cause of a failure has been looked
  /// into, which takes 3 s at most. Returns false if the timeout came
  /// first. Without one, the policy's timeouts bound the wait.
  bool wait_ready(const std::optional<std::chrono::milliseconds>& timeout = {}) const;

 private:
  friend class Runtime;
  friend struct Internals;
  struct Impl;
  explicit Session(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
};

/// One or more GPUs under one policy. Copies refer to the same runtime, and all functions are safe
/// from many threads. It ends, in bounded time, with its last copy or session.
class DENSERUN_API Runtime {
 public:
  Runtime();
  explicit Runtime(const Policy& policy, RuntimeOptions options = {});

  /// Never waits for the GPU, which starts in the background with the first session that wants it.
  [[nodiscard]] Session open(const Model& model, const SessionOptions& options = {}) const;

  [[nodiscard]] Health health() const;

  /// Puts `policy` in place of the current one, for open sessions too. No call is lost, and it
  /// never waits for the GPU. docs/policy.md says how each key takes effect.
  ///
  ///     runtime.reload(Policy::load("edge.toml"));  // A bad file throws, and changes nothing.
  ///
  /// Throws Error: kResourceExhausted, or kInvalidArgument in a child that inherited the runtime.
  void reload(const Policy& policy) const;

 private:
  friend struct Internals;
  struct Impl;
  explicit Runtime(std::shared_ptr<Impl> impl);

  std::shared_ptr<Impl> impl_;
};

}  // namespace denserun

#include "supervisor/chunk_loop.hpp"

#include "support/text.hpp"

namespace denserun {
namespace {

using namespace std::chrono_literals;
using End = GpuLane::Result::End;

/// The CPU is given this much more time than it was measured to need, and kWakeUp on top.
constexpr double kCpuMargin = 1.5;
constexpr auto kWakeUp = 250us;

class ChunkLoop {
 public:
  ChunkLoop(Engine& engine, const std::shared_ptr<ServedModel>& model, const Batch& batch,
            Deadline deadline)
      : engine_(engine), model_(model), batch_(batch), deadline_(deadline) {}

  Outcome run() {
    if (batch_.rows() >= model_->rules.min_rows) use_gpu();
    const RowRange rest{done_, batch_.rows() - done_};
    if (rest.count > 0) model_->cpu.run(batch_, rest);
    const Outcome outcome{done_, rest.count, degraded_, trusted_ == done_,
                          deadline_ && steady_now() > *deadline_};
    engine_.count_rows(outcome, checked_);
    return outcome;
  }

 private:
  void use_gpu() {
    mismatches_ = engine_.lane().mismatches();
    for (bool go_on = true; go_on && done_ < batch_.rows();) {
      go_on = follow(model_->route);
      discard_doubtful_rows();
    }
  }

  /// Returns whether to go on trying for the GPU.
  bool follow(Route route) {
    if (model_->rules.mode == GpuMode::kOff) return false;
    if (route == Route::kFallback || engine_.is_forked()) return fall_back(route);
    if (route == Route::kCpu) return false;
    if (route == Route::kGpu) return run_chunk();
    if (route == Route::kRefuse) refuse(engine_.supervisor().explain_refusal(*model_));
    if (!engine_.supervisor().wait_for_route(*model_, deadline_)) miss_deadline();
    return true;
  }

  /// A forked child's routes are those of the moment of the fork. Elsewhere a route that the mode
  /// forbids is from just before a reload, and still holds for this call.
  bool fall_back(Route route) {
    if ((route == Route::kRefuse || requires_gpu()) && engine_.is_forked()) {
      refuse("fork_after_init: this process is a fork of the one that made the runtime");
    }
    degraded_ = true;
    return false;
  }

  bool run_chunk() {
    const TimeLimit give_up = time_to_give_up();
    const auto in_time = [&] { return !give_up || steady_now() < *give_up; };
    if (!in_time()) return run_out_of_time();
    const Turnstile::Turn turn = engine_.supervisor().take_turn(*model_, give_up);
    if (!turn) return in_time() || run_out_of_time();

    CallerRows work(*model_, batch_, done_, check_all_);
    const auto [end, degraded] =
        engine_.lane().run_chunk(model_, work, batch_.rows() - done_, give_up);
    degraded_ = degraded_ || degraded;
    if (trusted_ == done_ && work.checked_rows() == work.delivered_rows()) {
      trusted_ += work.delivered_rows();
    }
    done_ += work.delivered_rows();
    checked_ += work.checked_rows();
    return end != End::kOutOfTime || run_out_of_time();
  }

  /// Once the GPU has been caught out, by any call, a spot check no longer vouches for a chunk.
  void discard_doubtful_rows() {
    const std::uint64_t mismatches = engine_.lane().mismatches();
    if (std::exchange(mismatches_, mismatches) == mismatches) return;
    check_all_ = true;
    degraded_ = true;
    done_ = checked_ = trusted_;
  }

  /// The last moment at which the CPU could still finish the rest. If it is already too late for
  /// that, the GPU is the only hope until the deadline itself.
  [[nodiscard]] TimeLimit time_to_give_up() const {
    if (!deadline_ || requires_gpu()) return deadline_;
    const std::chrono::duration<double> needed(model_->cpu_seconds_per_row *
                                               static_cast<double>(batch_.rows() - done_));
    const auto in = [](auto time) { return std::chrono::duration_cast<Duration>(time); };
    if (steady_now() + in(needed) > *deadline_) return deadline_;
    return *deadline_ - in(needed * kCpuMargin) - kWakeUp;
  }

  [[nodiscard]] bool run_out_of_time() const {
    if (requires_gpu()) miss_deadline();
    return false;
  }

  [[nodiscard]] bool requires_gpu() const { return model_->rules.mode == GpuMode::kRequire; }

  [[noreturn]] void refuse(const std::string& causes) const {
    throw Error(ErrorCode::kGpuUnavailable,
                cat("model ", quote(model_->name),
                    " cannot use the GPU, and the policy forbids the CPU (", causes, ')'));
  }

  [[noreturn]] void miss_deadline() const {
    throw Error(ErrorCode::kDeadlineExceeded,
                cat("the GPU did not answer for model ", quote(model_->name),
                    " by the deadline, and the policy forbids the CPU"));
  }

  Engine& engine_;
  const std::shared_ptr<ServedModel>& model_;
  const Batch& batch_;
  const Deadline deadline_;

  // The GPU has answered the rows before done_, and every row before trusted_ was checked.
  std::size_t done_ = 0;
  std::size_t trusted_ = 0;
  std::size_t checked_ = 0;
  std::uint64_t mismatches_ = 0;
  bool check_all_ = false;
  bool degraded_ = false;
};

}  // namespace

Outcome answer(Engine& engine, const std::shared_ptr<ServedModel>& model, const Batch& batch,
               Deadline deadline) {
  return ChunkLoop(engine, model, batch, deadline).run();
}

}  // namespace denserun

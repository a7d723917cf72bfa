#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "isolation/connection.hpp"
#include "isolation/protocol.hpp"
#include "isolation/system_call.hpp"
#include "support/environment.hpp"
#include "support/text.hpp"

namespace denserun {
namespace {

using namespace std::chrono_literals;

constexpr auto kWaitAfterKill = 500ms;

/// How a worker is started: with its two descriptors, no share in the host's input or output, none
/// of the host's signal settings, and in a process group that the terminal's Ctrl-C does not reach.
class SpawnSettings {
 public:
  SpawnSettings(int channel, int memory) {
    ::posix_spawn_file_actions_init(&actions_);
    ::posix_spawn_file_actions_adddup2(&actions_, channel, kWorkerChannel);
    ::posix_spawn_file_actions_adddup2(&actions_, memory, kWorkerMemory);
    ::posix_spawn_file_actions_addopen(&actions_, STDIN_FILENO, "/dev/null", O_RDWR, 0);
    ::posix_spawn_file_actions_adddup2(&actions_, STDIN_FILENO, STDOUT_FILENO);

    sigset_t signals;
    ::posix_spawnattr_init(&attributes_);
    sigemptyset(&signals);
    ::posix_spawnattr_setsigmask(&attributes_, &signals);
    // Old C libraries fail the start if the set has a signal that cannot be reset.
    for (int signal = 1; signal <= SIGRTMAX; ++signal) {
      const bool is_reserved = signal > SIGSYS && signal < SIGRTMIN;
      if (signal != SIGKILL && signal != SIGSTOP && !is_reserved) sigaddset(&signals, signal);
    }
    ::posix_spawnattr_setsigdefault(&attributes_, &signals);
    ::posix_spawnattr_setflags(
        &attributes_, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP);
  }
  SpawnSettings(const SpawnSettings&) = delete;
  SpawnSettings& operator=(const SpawnSettings&) = delete;
  ~SpawnSettings() {
    ::posix_spawnattr_destroy(&attributes_);
    ::posix_spawn_file_actions_destroy(&actions_);
  }

  [[nodiscard]] pid_t spawn(WorkerCommand& command) const {
    const std::vector<char*> words = null_terminated(command.words);
    const std::vector<char*> environment = null_terminated(command.environment.entries);
    pid_t pid = 0;
    const int error =
        ::posix_spawn(&pid, words[0], &actions_, &attributes_, words.data(), environment.data());
    if (error != 0) throw std::system_error(error, std::generic_category(), words[0]);
    return pid;
  }

 private:
  posix_spawn_file_actions_t actions_{};
  posix_spawnattr_t attributes_{};
};

class ProcessHost final : public WorkerHost {
 public:
  ProcessHost(pid_t pid, std::shared_ptr<SharedMemory> memory)
      : pid_(pid), memory_(std::move(memory)) {}

  [[nodiscard]] std::string_view kind() const override { return "process"; }
  [[nodiscard]] bool is_process() const override { return true; }

  /// Once it has been reaped, by anyone, its number may belong to another process.
  void kill() override {
    if (!is_gone()) ::kill(pid_, SIGKILL);
  }

  /// Polls, because a blocking wait has no time limit and SIGCHLD belongs to the host.
  bool wait_until_gone(TimePoint limit) override {
    for (Duration pause = 50us; !is_gone(); pause = std::min<Duration>(2 * pause, 10ms)) {
      if (steady_now() >= limit) return false;
      std::this_thread::sleep_until(std::min(steady_now() + pause, limit));
    }
    return true;
  }

  void explain_death(Fault& fault, TimePoint limit) override {
    fault.signal = memory_->status().fatal_signal;
    if (fault.signal != 0 || !wait_until_gone(limit) || !status_) return;
    if (WIFSIGNALED(*status_)) {
      fault.signal = WTERMSIG(*status_);
    } else {
      fault.detail = Fault::Detail(cat("the worker exited with status ", WEXITSTATUS(*status_)));
    }
  }

  [[nodiscard]] int stopping_signal() const override {
    siginfo_t change{};
    ::waitid(P_PID, static_cast<id_t>(pid_), &change, WSTOPPED | WNOHANG | WNOWAIT);
    return change.si_code == CLD_STOPPED ? change.si_status : 0;
  }

 private:
  /// A host that ignores SIGCHLD or reaps every child leaves no status, only an error.
  bool is_gone() {
    if (gone_) return true;
    int status = 0;
    const pid_t reaped = uninterrupted([&] { return ::waitpid(pid_, &status, WNOHANG); });
    if (reaped == pid_) status_ = status;
    gone_ = reaped != 0;
    return gone_;
  }

  pid_t pid_;
  std::shared_ptr<SharedMemory> memory_;
  bool gone_ = false;
  std::optional<int> status_;
};

Connection spawn(WorkerCommand& command, std::size_t staging_bytes) {
  auto [near, far] = Channel::make_pair();
  auto memory = std::make_shared<SharedMemory>(SharedMemory::make_file(staging_bytes));
  const pid_t pid = SpawnSettings(far.descriptor(), memory->descriptor()).spawn(command);
  return {std::make_unique<ProcessHost>(pid, memory), std::move(near), memory};
}

}  // namespace

Connection launch_worker(WorkerCommand command, std::size_t staging_bytes, WaitBudget& budget) {
  Connection connection = spawn(command, staging_bytes);
  Greeting heard;
  const Transfer transfer = connection.channel.receive(bytes_of(heard), &budget);
  const Greeting expected = greeting();
  if (transfer == Transfer::kDone && heard.view() == expected.view()) return connection;

  connection.worker_host->kill();
  connection.worker_host->wait_until_gone(steady_now() + kWaitAfterKill);
  const std::string& program = command.words[0];
  if (transfer == Transfer::kTimedOut)
    throw std::system_error(ETIMEDOUT, std::generic_category(), program);
  // Under an emulator, posix_spawn succeeds even if the program cannot be run.
  if (::access(program.c_str(), X_OK) != 0)
    throw std::system_error(errno, std::generic_category(), program);
  if (transfer == Transfer::kClosed)
    throw std::runtime_error(cat(program, " did not answer as a worker"));
  throw std::runtime_error(cat(program, " is ", quote(heard.view()), ", but this library needs ",
                               quote(expected.view())));
}

}  // namespace denserun

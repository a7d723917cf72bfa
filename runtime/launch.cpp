#include "launch.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>

#include "cuda/cuda_backend.hpp"
#include "supervisor/precautions.hpp"
#include "support/text.hpp"

namespace denserun {
namespace {

using PathBuffer = std::array<char, PATH_MAX>;

/// The file that holds this code. Its name may be relative, and dladdr blocks while any dlopen is
/// stuck, so it is looked up when the library is loaded.
PathBuffer own_file{};

[[gnu::constructor(101)]] void find_own_file() {
  Dl_info info{};
  if (::dladdr(&own_file, &info) == 0 || ::realpath(info.dli_fname, own_file.data()) == nullptr) {
    own_file = {};
  }
}

std::filesystem::path worker_path(const Settings& settings) {
  if (!settings.worker_path.empty()) return settings.worker_path;
  if (own_file[0] == '\0') throw std::runtime_error("the library's own folder is unknown");
  return std::filesystem::path(own_file.data()).replace_filename("denserun-worker");
}

WorkerCommand worker_command(const Settings& settings, const CudaOptions& options,
                             const Environment& environment) {
  WorkerCommand command{to_arguments(options), environment};
  command.words.insert(command.words.begin(), worker_path(settings));
  return command;
}

/// A shortage may be over by the next probe, and is no reason to give up the worker for good.
bool may_pass(const std::runtime_error& error) {
  constexpr std::array kShortages{EAGAIN, EMFILE, ENFILE, ENOMEM, ETIMEDOUT, ETXTBSY};
  const auto* failure = dynamic_cast<const std::system_error*>(&error);
  return failure != nullptr &&
         std::ranges::find(kShortages, failure->code().value()) != kShortages.end();
}

}  // namespace

Connection CudaLauncher::operator()(const Settings& settings, Log& log, Patience patience) {
  const CudaOptions options{settings.device, settings.memory_limit.bytes,
                            settings.avoid_known_issues, settings.library_dirs};
  if (settings.isolation != Isolation::kThread && !uses_threads_) {
    try {
      Connection worker = launch_worker(worker_command(settings, options, environment_),
                                        staging_bytes(settings), patience);
      has_had_worker_ = true;
      return worker;
    } catch (const std::runtime_error& error) {
      // A worker that once ran may be a replacement for one that crashed, and the same crash on a
      // thread would take the host with it.
      if (settings.isolation == Isolation::kProcess || has_had_worker_ || may_pass(error)) throw;
      uses_threads_ = true;
      log.write(
          Log::Level::kWarning,
          cat("no GPU worker: ", printable(error.what()),
              "\n  action:   CUDA runs on a thread of this process, so a crash in it is fatal"
              "\n  fix:      Put the denserun-worker of this build beside the library, or set "
              "gpu.worker_path."));
    }
  }
  return launch_thread(cuda_backend_factory(options), staging_bytes(settings));
}

}  // namespace denserun

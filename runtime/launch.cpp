#include "launch.hpp"

#include <dlfcn.h>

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

}  // namespace

Connection CudaLauncher::operator()(const Settings& settings, Log& log, Patience patience) {
  const CudaOptions options{settings.device, settings.memory_limit.bytes,
                            settings.avoid_known_issues, settings.library_dirs};
  if (settings.isolation != Isolation::kThread && !uses_threads_) {
    try {
      Connection worker = launch_worker(worker_path(settings), to_arguments(options),
                                        staging_bytes(settings), patience);
      has_had_worker_ = true;
      return worker;
    } catch (const std::runtime_error& error) {
      // A worker that once ran may be a replacement for one that crashed, and the same crash on a
      // thread would take the host with it.
      if (settings.isolation == Isolation::kProcess || has_had_worker_ ||
          patience.cancellation->cancelled()) {
        throw;
      }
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

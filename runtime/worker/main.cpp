// denserun-worker: the process in which CUDA runs, so that a crash or hang there spares the host.
// The library starts it; see isolation/process_host.cpp.

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include "cuda/cuda_backend.hpp"
#include "cuda/nvml.hpp"
#include "isolation/protocol.hpp"
#include "isolation/serve.hpp"
#include "support/file.hpp"
#include "support/thread.hpp"

namespace denserun {
namespace {

/// For an orderly end after the host has gone. It outlasts the host's own wait for one.
constexpr std::chrono::milliseconds kGrace{1500};

SharedStatus* shared_status = nullptr;

/// Tells the host at once. Dumping core and closing the GPU can take seconds, and the channel would
/// end only after that.
void report_fatal_signal(int signal) {
  shared_status->fatal_signal = signal;
  ::shutdown(kWorkerChannel, SHUT_RDWR);
  static_cast<void>(std::raise(signal));
}

void set_up_signals() {
  struct sigaction action {};
  action.sa_handler = report_fatal_signal;
  action.sa_flags = static_cast<int>(SA_RESETHAND);
  for (const int fatal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT}) {
    ::sigaction(fatal, &action, nullptr);
  }
  // A service manager sends SIGTERM to the whole service, and the host may want to finish its
  // requests. The worker ends when the host does. It is also not the terminal's foreground job.
  for (const int ignored : {SIGTERM, SIGPIPE, SIGTTOU}) {
    static_cast<void>(std::signal(ignored, SIG_IGN));
  }
}

/// The host may have left open what it would not want held, such as a listening socket.
void close_inherited_descriptors() {
  for (const std::filesystem::path& entry : list_folder("/proc/self/fd")) {
    const int descriptor = std::stoi(entry.filename());
    if (descriptor > kWorkerMemory) ::close(descriptor);
  }
}

/// Readable once the host has died, even if a child of the host keeps the channel open. Kernels
/// before 5.3 lack this, and the channel's end has to do.
int open_host() {
  constexpr long kPidfdOpen = 434;  // On every architecture. The release's glibc does not name it.
  return static_cast<int>(::syscall(kPidfdOpen, ::getppid(), 0));
}

/// The main thread may be stuck in the driver when the host goes, so another thread watches.
void end_with_host() {
  start_background_thread("host-watch", [host = open_host()] {
    std::array watched{pollfd{kWorkerChannel, POLLRDHUP, 0}, pollfd{host, POLLIN, 0}};
    uninterrupted([&] { return ::poll(watched.data(), watched.size(), -1); });
    ::shutdown(kWorkerChannel, SHUT_RDWR);
    std::this_thread::sleep_for(kGrace + shared_status->shutdown_grace.load());
    std::_Exit(EXIT_FAILURE);
  }).detach();
}

void send_nvml_readings(const Channel& channel, const std::string& library,
                        const std::string& pci_address) {
  NvmlMessage message;
  read_nvml(library, pci_address, [&](const GpuReadings& readings) {
    message.readings = readings;
    static_cast<void>(channel.send(bytes_of(message)));
  });
  message.is_last = true;
  static_cast<void>(channel.send(bytes_of(message)));
}

[[noreturn]] void run(const std::vector<std::string>& arguments) {
  const Channel channel{Descriptor(kWorkerChannel)};
  // Before the arguments are read: a host of another version must learn that first.
  const Greeting hello = greeting();
  if (channel.send(bytes_of(hello)) != Transfer::kDone) {
    throw std::runtime_error("this program is started by the denserun library, not by hand");
  }
  close_inherited_descriptors();
  const SharedMemory memory{Descriptor(kWorkerMemory)};
  shared_status = &memory.status();
  set_up_signals();
  end_with_host();
  if (arguments.at(0) == kNvmlArgument) {
    send_nvml_readings(channel, arguments.at(1), arguments.at(2));
  } else {
    serve(channel, memory, cuda_backend_factory(from_arguments(arguments)));
  }
  // The signal handler and the watcher go on using the memory and the channel.
  std::exit(EXIT_SUCCESS);  // NOLINT(concurrency-mt-unsafe)
}

}  // namespace
}  // namespace denserun

int main(int argc, char** argv) try {
  denserun::run({argv + 1, argv + argc});
} catch (const std::exception& error) {
  static_cast<void>(std::fprintf(stderr, "denserun-worker: %s\n", error.what()));
  return 2;
}

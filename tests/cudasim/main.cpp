// Runs a command on a simulated box. docs/simulator.md is its manual.

#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <iomanip>
#include <iostream>
#include <optional>
#include <sstream>
#include <vector>

#include "scenarios.hpp"
#include "support/file.hpp"
#include "support/text.hpp"

namespace cudasim {
namespace {

namespace fs = std::filesystem;
using denserun::cat;

constexpr int kBadUsage = 2;
constexpr int kMisuse = 70;
constexpr int kCannotRun = 127;

struct Arguments {
  const Scenario* scenario = nullptr;
  std::string counts_file;
  std::uint64_t heal_after = UINT64_MAX;
  std::optional<std::uint64_t> trouble_after_rows;
  char** command = nullptr;
};

void print_usage() {
  std::cerr << "usage: cudasim SCENARIO [--after ROWS] [--heal-after FAULTS] [--counts FILE] "
               "-- COMMAND...\n\n";
  for (const Scenario& scenario : scenarios()) {
    std::cerr << "  " << std::left << std::setw(23) << scenario.name << scenario.description
              << '\n';
  }
}

/// The command is null if the arguments make no sense.
Arguments parse(std::span<char*> words) {
  Arguments arguments;
  if (words.empty()) return {};
  const auto scenario = std::ranges::find(scenarios(), std::string_view(words[0]), &Scenario::name);
  if (scenario == scenarios().end()) return {};
  arguments.scenario = &*scenario;
  for (words = words.subspan(1); words.size() >= 2; words = words.subspan(2)) {
    const std::string_view option = words[0];
    if (option == "--counts") {
      arguments.counts_file = words[1];
    } else if (option == "--after") {
      arguments.trouble_after_rows = std::stoull(words[1]);
    } else if (option == "--heal-after") {
      arguments.heal_after = std::stoull(words[1]);
    } else {
      if (option == "--") arguments.command = &words[1];
      break;
    }
  }
  return arguments;
}

/// Puts `paths` first in a search path, and takes out those of a box that this one runs inside.
void set_search_path(const char* variable, std::vector<std::string> paths) {
  const char* inherited = std::getenv(variable);
  std::istringstream rest(inherited == nullptr ? "" : inherited);
  for (std::string path; std::getline(rest, path, ':');) {
    if (path.find("/cudasim-libs/") == std::string::npos) paths.push_back(path);
  }
  ::setenv(variable, denserun::join(paths, ":").c_str(), 1);
}

/// Puts the box's libraries where the loader finds them, and hides the real machine's.
void set_environment(const Scenario& scenario, const Hardware& hardware) {
  const fs::path folder = fs::read_symlink("/proc/self/exe").replace_filename("cudasim-libs");
  std::vector<std::string> libraries;
  if (!scenario.first_folder.empty()) libraries.push_back(folder / scenario.first_folder);
  if (hardware.driver_version != 0) libraries.push_back(folder / "driver");
  if (hardware.cudart_version != 0) {
    libraries.push_back(folder / cat("cuda", hardware.cudart_version / 1000));
  }
  if (!scenario.last_folder.empty()) libraries.push_back(folder / scenario.last_folder);
  set_search_path("LD_LIBRARY_PATH", libraries);
  set_search_path("LD_AUDIT", {folder / "libcudasim_audit.so"});
  // With an auditor, the loader fixes the static TLS before it has seen the program's libraries.
  // That leaves too little for jemalloc, which Ray uses. A caller's own figure comes later, and
  // wins.
  set_search_path("GLIBC_TUNABLES", {"glibc.rtld.optional_static_tls=16384"});
  for (const char* name :
       {"CUDA_DEVICE_MEMORY_LIMIT", "CUDA_DEVICE_MEMORY_LIMIT_0", "GPU_MEM_LIMIT_GB",
        "CUDA_MPS_PINNED_DEVICE_MEM_LIMIT", "CUDA_CACHE_DISABLE"}) {
    ::unsetenv(name);
  }
  ::setenv("CUDA_CACHE_PATH", (fs::temp_directory_path() / "ComputeCache").c_str(), 1);
  if (scenario.variable.empty()) return;
  const std::size_t equals = scenario.variable.find('=');
  std::string value(scenario.variable.substr(equals + 1));
  if (value.starts_with('@')) value.replace(0, 1, folder);
  ::setenv(std::string(scenario.variable.substr(0, equals)).c_str(), value.c_str(), 1);
}

pid_t child = 0;

/// Returns the command's exit status, as a shell would give it.
int run(char** command) {
  const rlimit no_core_dumps{};
  ::setrlimit(RLIMIT_CORE, &no_core_dumps);
  if (const int error = ::posix_spawnp(&child, command[0], nullptr, nullptr, command, environ)) {
    std::cerr << "cudasim: " << command[0] << ": " << std::generic_category().message(error)
              << '\n';
    return kCannotRun;
  }
  for (const int forwarded : {SIGTERM, SIGINT, SIGHUP}) {
    static_cast<void>(std::signal(forwarded, [](int signal) { ::kill(child, signal); }));
  }
  int status = 0;
  denserun::uninterrupted([&] { return ::waitpid(child, &status, 0); });
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

std::string as_json(const Counters& counters) {
  const auto field = [](const char* name, std::uint64_t count) {
    return cat('"', name, "\": ", count);
  };
  const std::vector fields{field("calls", counters.calls),
                           field("starts", counters.starts),
                           field("allocations", counters.allocations),
                           field("gemv_calls", counters.gemv_calls),
                           field("gemm_calls", counters.gemm_calls),
                           field("most_rows", counters.most_rows),
                           field("repaired_values", counters.repaired_values),
                           field("faults_fired", counters.faults_fired),
                           field("violations", counters.violations),
                           field("leaks", counters.leaks)};
  return cat('{', denserun::join(fields, ", "), "}\n");
}

int simulate(const Arguments& arguments) {
  Box& box = make_box();
  for (Speed& speed : box.speeds) speed.first_use_ms = 10;
  arguments.scenario->set_up(box);
  box.faults.heal_after = arguments.heal_after;
  if (arguments.trouble_after_rows) box.faults.trouble_after_rows = *arguments.trouble_after_rows;
  set_environment(*arguments.scenario, box.hardware);
  const int status = run(arguments.command);
  if (!arguments.counts_file.empty())
    denserun::write_file(arguments.counts_file, as_json(box.counters));
  return box.counters.violations > 0 ? kMisuse : status;
}

}  // namespace
}  // namespace cudasim

int main(int argc, char** argv) try {
  const cudasim::Arguments arguments = cudasim::parse({argv + 1, argv + argc});
  if (arguments.command != nullptr) return cudasim::simulate(arguments);
  cudasim::print_usage();
  return cudasim::kBadUsage;
} catch (const std::exception& error) {
  std::cerr << "cudasim: " << error.what() << '\n';
  return cudasim::kBadUsage;
}

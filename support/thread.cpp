#include "support/thread.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <fstream>
#include <string>

namespace denserun {
namespace {

int set_cores(pthread_t thread, const std::vector<int>& cpus) {
  cpu_set_t set;
  CPU_ZERO(&set);
  for (const int cpu : cpus) CPU_SET(cpu, &set);
  if (cpus.empty() && ::sched_getaffinity(::getpid(), sizeof set, &set) != 0) return errno;
  return ::pthread_setaffinity_np(thread, sizeof set, &set);
}

/// A host that has chosen to run in the background is left so.
int set_priority(pthread_t thread, int realtime_priority) {
  if (realtime_priority == 0 && !is_realtime_thread()) return 0;
  const sched_param parameters{realtime_priority};
  return ::pthread_setschedparam(thread, realtime_priority > 0 ? SCHED_FIFO : SCHED_OTHER,
                                 &parameters);
}

}  // namespace

bool is_realtime_thread() {
  const int policy = ::sched_getscheduler(0) & ~SCHED_RESET_ON_FORK;
  constexpr int kDeadline = 6;  // SCHED_DEADLINE, which the release's glibc does not name.
  return policy == SCHED_FIFO || policy == SCHED_RR || policy == kDeadline;
}

std::chrono::nanoseconds thread_cpu_time() {
  timespec time{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

double usable_cores(const std::filesystem::path& root) {
  cpu_set_t set;
  double cores =
      ::sched_getaffinity(::getpid(), sizeof set, &set) == 0 ? CPU_COUNT(&set) : CPU_SETSIZE;
  double quota = 0;
  double period = 0;
  const auto hold_to_quota = [&] { cores = quota > 0 ? std::min(cores, quota / period) : cores; };
  // Under version 1 of cgroups, this is a container's own.
  if (std::ifstream(root / "sys/fs/cgroup/cpu/cpu.cfs_quota_us") >> quota &&
      std::ifstream(root / "sys/fs/cgroup/cpu/cpu.cfs_period_us") >> period)
    hold_to_quota();
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    if (!line.starts_with("0::/")) continue;
    // The limit of each group above it holds too. One with none says "max".
    for (std::filesystem::path group = line.substr(3);; group = group.parent_path()) {
      if (std::ifstream(root / "sys/fs/cgroup" / group.relative_path() / "cpu.max") >> quota >>
          period)
        hold_to_quota();
      if (!group.has_relative_path()) break;
    }
  }
  return cores;
}

int count_cores(const std::filesystem::path& root) {
  return static_cast<int>(std::ceil(usable_cores(root)));
}

int HelperScheduling::apply_to(pthread_t thread) const {
  const int of_priority = set_priority(thread, realtime_priority);
  if (of_priority != 0) set_priority(thread, 0);
  const int of_cores = set_cores(thread, cpus);
  if (of_cores != 0) set_cores(thread, {});
  return of_priority != 0 ? of_priority : of_cores;
}

}  // namespace denserun

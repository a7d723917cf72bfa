#include "gpu.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>

#include "trouble.hpp"

namespace cudasim {
namespace {

constexpr std::array kStickyStatuses{kIllegalAddress, kLaunchTimeout, kLaunchFailed,
                                     kEccUncorrectable};

void complain(const std::string& text) {
  static_cast<void>(std::fprintf(stderr, "cudasim: %s\n", text.c_str()));
}

void report_violation(const char* where, const Violation& violation) {
  ++box().counters.violations;
  complain(std::string("violation in ") + where + ": " + violation.what());
}

/// The status that the box's `fail_call` forces on this call, or zero.
int forced_status(const Function& function, std::uint64_t number) {
  const Faults& faults = box().faults;
  const bool first = number == faults.fail_call;
  const bool later = faults.fail_later_calls && faults.fail_call != 0 && number > faults.fail_call;
  if (!(first || later) || !fire()) return 0;

  std::vector<int> statuses = function.statuses;
  const std::size_t ordinary = statuses.size();
  if (function.library == Library::kCuda && function.needs == Needs::kContext) {
    statuses.insert(statuses.end(), kStickyStatuses.begin(), kStickyStatuses.end());
  }
  const std::size_t choice = faults.status_choice % statuses.size();
  if (choice >= ordinary) gpu().sticky_status = statuses[choice];
  if (first) {
    box().counters.failed_call = function.name;
    box().counters.failed_status = statuses[choice];
    box().counters.status_choices = statuses.size();
  }
  return statuses[choice];
}

int status_of_dead_context(const Function& function) {
  if (gpu().sticky_status == 0 || function.needs != Needs::kContext) return 0;
  return function.library == Library::kCublas ? kBlasExecutionFailed : gpu().sticky_status;
}

void check_preconditions(const Function& function) {
  require(!Gpu::exiting, "it was called after the library's exit handler");
  require(function.needs == Needs::kNothing || Gpu::initialised, "cuInit has not succeeded");
  require(function.needs != Needs::kContext || (has_context() && gpu().context_references > 0),
          "the calling thread has no context");
}

}  // namespace

std::atomic<bool> Gpu::initialised = false;
std::atomic<bool> Gpu::exiting = false;

void require(bool condition, const char* complaint) {
  if (!condition) throw Violation(complaint);
}

int& current_device() {
  thread_local int device = 0;
  return device;
}

Gpu& gpu(int device) {
  // Never destroyed: a hung thread may outlive main().
  static auto* const instances = new std::array<Gpu, kMostGpus>;
  return instances->at(device);
}

bool& has_context() {
  thread_local bool current = false;
  return current;
}

int call(const Function& function, const std::function<int()>& body) {
  const std::uint64_t number = ++box().counters.calls;
  box().counters.last_thread = static_cast<int>(::syscall(SYS_gettid));
  const Trouble trouble = meet_trouble_at(function.name);
  const std::lock_guard lock(gpu().mutex);
  try {
    check_preconditions(function);
    if (trouble == Trouble::kPoison) gpu().sticky_status = kIllegalAddress;
    int status = status_of_dead_context(function);
    if (status == 0 && trouble == Trouble::kLaunchFailure) status = *function.statuses.begin();
    if (status == 0) status = forced_status(function, number);
    if (status == 0) return body();
    if (function.always_runs) body();
    return status;
  } catch (const Violation& violation) {
    report_violation(function.name, violation);
    return function.library == Library::kCublas ? kBlasInvalidValue : kInvalidValue;
  }
}

void Gpu::enqueue(void* stream, std::function<void()> work) {
  require(stream != nullptr, "the default stream is shared with the host");
  streams.at(stream).pending.push_back(std::move(work));
}

int Gpu::finish(void* stream, std::uint64_t position) {
  Stream& queue = streams.at(stream);
  for (; !queue.pending.empty() && queue.finished < position; ++queue.finished) {
    try {
      if (sticky_status == 0) queue.pending.front()();
    } catch (const Violation& violation) {
      report_violation("queued work", violation);
      sticky_status = kIllegalAddress;
    }
    queue.pending.pop_front();
  }
  return sticky_status;
}

void Gpu::finish_all() {
  for (const auto& [stream, queue] : streams.all()) finish(stream);
}

void Gpu::skip_all() {
  for (auto& [stream, queue] : streams.all()) {
    queue.finished += queue.pending.size();
    queue.pending.clear();
  }
}

void Gpu::report_leaks() {
  const auto report = [](std::size_t count, const char* kind) {
    box().counters.leaks += count;
    if (count > 0) complain("leaked " + std::to_string(count) + ' ' + kind);
  };
  report(memory.allocations(), "allocation(s)");
  report(pinned.size(), "pinned allocation(s)");
  report(streams.all().size(), "stream(s)");
  report(events.all().size(), "event(s)");
  report(modules.all().size(), "module(s)");
  report(blas.all().size(), "cuBLAS handle(s)");
  report(static_cast<std::size_t>(context_references), "context reference(s)");
}

}  // namespace cudasim

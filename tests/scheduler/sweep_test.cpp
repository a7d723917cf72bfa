// Fails each CUDA call of a start, a run and a stop in turn, with each status that it can return,
// once and for good.

#include <algorithm>

#include "backend/call.hpp"
#include "support/text.hpp"
#include "testing/checks.hpp"
#include "testing/rig.hpp"

namespace denserun::testing {
namespace {

constexpr std::size_t kRows = 12;

/// Under a sanitizer or an emulator a start takes ten times as long, so each call fails with only
/// one of its statuses. The calls take turns at them.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || defined(DENSERUN_EMULATED)
constexpr bool kEveryStatus = false;
#else
constexpr bool kEveryStatus = true;
#endif

/// The part of a run in which the first call fails.
enum class Where { kThread, kWorker, kFastPath };

/// Failures that change nothing: a figure that is only evidence, and letting go of things.
bool may_go_unreported(std::string_view call) {
  return call == "cudaMemGetInfo" || contains(call, "Free") || contains(call, "Destroy") ||
         contains(call, "Unload") || contains(call, "Release") || contains(call, "Unregister");
}

/// A call from the same library, whose statuses have the same names.
Call kind_of(std::string_view call) {
  if (call.starts_with("cublas")) return Call::kCublasCreate;
  return call.starts_with("cuda") ? Call::kCudaMalloc : Call::kCuInit;
}

std::string check_report(const Health& health, const Outcome& outcome, Where where) {
  const cudasim::Counters& counters = cudasim::box().counters;
  const std::string_view call = counters.failed_call.view();
  const bool active = std::ranges::any_of(health.incidents, &Incident::active);
  if (health.gpu_rows != outcome.gpu_rows || health.cpu_rows != outcome.cpu_rows)
    return "the row counts differ";
  if (outcome.cpu_rows > 0 && !(outcome.degraded && !health.incidents.empty()))
    return "a silent fallback";
  if (active != (health.state == State::kDegraded))
    return "the state does not follow the incidents";
  if (active == (health.models[0].serving == Serving::kGpu))
    return "serving does not follow the incidents";
  if (call.empty())
    return health.incidents.empty() && outcome.gpu_rows == kRows ? "" : "a false alarm";
  if (health.restart_required && where != Where::kThread) return "a worker can always be replaced";
  if (may_go_unreported(call)) return "";
  // After a capture, that only lets go of the workspace.
  if (call == "cublasSetStream_v2" && where == Where::kFastPath) return "";
  if (call == "cudaHostAlloc" && counters.failed_status == status::kOutOfMemory) {
    const bool is_noted = !health.gpus[0].notes.empty() && outcome.gpu_rows == kRows;
    const bool failed_later = cudasim::box().faults.fail_later_calls && !health.incidents.empty();
    return is_noted || failed_later ? "" : "pageable memory did not stand in";
  }

  if (call == "cudaMalloc" && contains(join(health.gpus[0].notes, " "), "small workspace")) {
    const bool lost_only_speed = outcome.gpu_rows == kRows && health.incidents.empty();
    return lost_only_speed || cudasim::box().faults.fail_later_calls ? ""
                                                                     : "it cost more than speed";
  }

  const std::string status = status_name(kind_of(call), counters.failed_status);
  if (contains(join(health.gpus[0].notes, " "), cat(call, " returned ", status))) {
    const bool lost_only_speed = outcome.gpu_rows == kRows && health.incidents.empty();
    return lost_only_speed || cudasim::box().faults.fail_later_calls
               ? ""
               : "an option cost more than speed";
  }
  if (health.incidents.empty()) return "the fault went unreported";
  const Incident& first = health.incidents.front();
  // If the stream then fails too, that is the graver finding.
  if (first.failure == "context_lost" && first.call == "cudaStreamSynchronize" &&
      cudasim::box().faults.fail_later_calls)
    return "";
  // The job is tried without the option that it was using, so a later call may be the one to blame.
  if (where == Where::kFastPath && cudasim::box().faults.fail_later_calls) return "";
  const bool truthful = first.call == call && first.status == status;
  return truthful ? "" : cat("it was reported as ", first.call, ' ', first.status);
}

/// Returns what went wrong, or nothing.
std::string start_run_and_stop(const Graph& graph, Where where) {
  const std::size_t descriptors = count_descriptors();
  {
    Rig rig({where == Where::kThread ? "gpu.isolation=thread" : "gpu.isolation=process",
             "gpu.max_batch_rows=8"});
    const auto model = rig.open(graph);
    Rows rows(graph, kRows);
    const Outcome outcome = Rig::run(model, rows);
    rig.advance();
    const std::string problem = rows.mistake() + check_report(rig.health(), outcome, where);
    if (!problem.empty()) return cat(problem, "; ", summary(rig.health()), '\n', rig.log());
  }
  const cudasim::Counters& counters = cudasim::box().counters;
  if (counters.violations > 0) return "CUDA was misused";
  if (counters.leaks > 0 || count_descriptors() != descriptors || !children().empty())
    return "something leaked";
  return "";
}

/// The same on two GPUs, whose calls interleave. One fault must leave every row to a GPU.
std::string share_between_two(const Graph& graph) {
  cudasim::box().hardware.gpus = 2;
  {
    Rig rig({"gpu.devices=[0,1]", "gpu.max_batch_rows=4"});
    const auto model = rig.open(graph);
    Rows rows(graph, kRows);
    const Outcome outcome = Rig::run(model, rows);
    const Health health = rig.health();
    const auto is_elsewhere = [&](const Incident& each) {
      return each.device != health.incidents[0].device;
    };
    if (outcome.gpu_rows != kRows) return cat("the CPU answered; ", summary(health));
    if (std::ranges::any_of(health.incidents, is_elsewhere)) return "both were blamed";
    if (std::string mistake = rows.mistake(); !mistake.empty()) return mistake;
  }
  return cudasim::box().counters.leaks > 0 || !children().empty() ? "something leaked" : "";
}

TEST_CASE("on one of two GPUs, once") {
  const Graph graph = network({4, 3, 1});
  for (std::uint64_t call = 1;; ++call) {
    cudasim::Box& box = fresh_box();
    box.faults.fail_call = box.faults.status_choice = call;
    CHECK_MESSAGE(share_between_two(graph) == "", box.counters.failed_call.view());
    if (box.counters.faults_fired > 0) continue;
    CHECK(call > 120);
    return;
  }
}

/// Those of a worker's start and self-test, before the first option is tried.
std::uint64_t count_plain_calls(const Graph& graph) {
  for (std::uint64_t call = 1;; ++call) {
    cudasim::Box& box = fresh_box();
    box.faults.fail_call = call;
    Rig({"gpu.max_batch_rows=8"}).open(graph);
    REQUIRE(box.counters.faults_fired > 0);
    if (box.counters.failed_call.view() == "cuMemHostRegister_v2") return call - 1;
  }
}

/// A sticky status spoils its process, so on a thread each run gets a process of its own.
void sweep(bool threaded, bool for_good) {
  const Graph graph = network({4, 3, 1});
  const std::uint64_t first_fast_call = threaded ? UINT64_MAX : count_plain_calls(graph) + 1;
  std::size_t runs = 0;
  for (std::uint64_t call = 1;; ++call) {
    for (std::uint64_t choice = 0, choices = 1; choice < choices; ++choice, ++runs) {
      cudasim::Box& box = fresh_box();
      box.faults.fail_call = call;
      box.faults.status_choice = kEveryStatus ? choice : call;
      box.faults.fail_later_calls = for_good;
      const Where in_worker = call < first_fast_call ? Where::kWorker : Where::kFastPath;
      const auto run = [&] {
        return start_run_and_stop(graph, threaded ? Where::kThread : in_worker);
      };
      const std::string problem = threaded ? in_child(run) : run();
      CHECK_MESSAGE(problem == "", "call ", call, ", ", box.counters.failed_call.view(), " giving ",
                    box.counters.failed_status.load());
      if (box.counters.faults_fired == 0) {
        MESSAGE(cat(call - 1, " calls, ", runs, " runs"));
        CHECK(call > 60);
        return;
      }
      if (kEveryStatus) choices = box.counters.status_choices;
    }
  }
}

TEST_CASE("in a worker, once") { sweep(false, false); }
TEST_CASE("in a worker, for good") { sweep(false, true); }
TEST_CASE("on a thread, once") { sweep(true, false); }
TEST_CASE("on a thread, for good") { sweep(true, true); }

}  // namespace
}  // namespace denserun::testing

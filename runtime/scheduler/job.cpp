#include "scheduler/job.hpp"

#include "backend/footprint.hpp"

namespace denserun {

FailedJob Job::blame(Fault fault) const {
  fault.rows = rows;
  fault.ran_gemv = !spec.avoid_gemv && uses_gemv(replica->model.graph(), rows);
  return {replica, settings, fault, trial};
}

void Job::choose_path(FastPath allowed, const RunConfig& config) {
  const std::optional<std::size_t> padded_rows =
      allowed.has(FastOption::kGraphs)
          ? rows_in_cuda_graph(replica->model.graph(), rows, config.batch_rows)
          : std::nullopt;
  spec.rows = padded_rows.value_or(rows);
  spec.fast_path = padded_rows ? allowed : allowed.without(FastOption::kGraphs);
}

}  // namespace denserun

#include "scheduler/job.hpp"

#include "backend/footprint.hpp"

namespace denserun {

FailedJob Job::blame(Fault fault) const {
  fault.rows = spec.rows;
  fault.ran_gemv = !spec.avoid_gemv && uses_gemv(replica->model.graph(), spec.rows);
  return {replica, settings, fault};
}

}  // namespace denserun

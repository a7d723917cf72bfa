#include "diagnosis/host_inspector.hpp"

#include "support/thread.hpp"

namespace denserun {

HostInspector::~HostInspector() {
  if (!collect(kThorough)) thread_.detach();
}

const HostFacts& HostInspector::look(Duration patience) {
  try {
    if (collect(Duration::zero())) {
      std::packaged_task<HostFacts()> task([host = host_] { return gather_host_facts(*host); });
      std::future<HostFacts> result = task.get_future();
      thread_ = start_background_thread("denserun-facts", std::move(task));
      pending_ = std::move(result);
    }
    collect(patience);
  } catch (const std::system_error&) {
    // With no thread to spare, the last facts have to do.
  }
  return latest_;
}

bool HostInspector::collect(Duration patience) {
  if (!pending_.valid()) return true;
  if (pending_.wait_for(patience) != std::future_status::ready) return false;
  thread_.join();
  try {
    latest_ = pending_.get();
  } catch (const std::exception&) {
    // Likewise if the gathering ran out of memory.
  }
  return true;
}

}  // namespace denserun

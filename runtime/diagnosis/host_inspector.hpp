#pragma once

#include <future>
#include <memory>
#include <thread>

#include "diagnosis/host_facts.hpp"
#include "support/time.hpp"

namespace denserun {

/// Gathers host facts within a deadline, on a thread of its own. At most one such thread exists, so
/// a file that never answers costs one thread. One thread may use it at a time.
class HostInspector {
 public:
  /// Long enough for a slow box, when no call is waiting.
  static constexpr std::chrono::milliseconds kThorough{1000};

  explicit HostInspector(HostView host = {"/", Environment::current()})
      : host_(std::make_shared<const HostView>(std::move(host))) {}
  HostInspector(const HostInspector&) = delete;
  HostInspector& operator=(const HostInspector&) = delete;
  ~HostInspector();

  /// Fresh facts if they come in time, and otherwise the last that did.
  const HostFacts& look(Duration patience);

  [[nodiscard]] const Environment& environment() const { return host_->environment; }

 private:
  /// Returns whether no gathering is left running.
  bool collect(Duration patience);

  std::shared_ptr<const HostView> host_;  // Shared with a thread that may outlive this.
  HostFacts latest_;
  std::future<HostFacts> pending_;
  std::thread thread_;
};

}  // namespace denserun

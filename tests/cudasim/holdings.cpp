#include "holdings.hpp"

#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "gpu.hpp"

namespace cudasim {
namespace {

bool is_alive(pid_t process) { return process != 0 && ::kill(process, 0) == 0; }

Holding& own_holding() {
  const pid_t self = ::getpid();
  for (Holding& holding : box().holdings) {
    if (holding.process == self) return holding;
  }
  for (Holding& holding : box().holdings) {
    pid_t last = holding.process;
    if (is_alive(last) || !holding.process.compare_exchange_strong(last, self)) continue;
    for (auto& bytes : holding.bytes) bytes = 0;
    return holding;
  }
  throw Violation("too many processes hold GPU memory");
}

}  // namespace

std::uint64_t free_bytes() {
  std::uint64_t held = gpu().memory.bytes_in_use();
  for (const Holding& holding : box().holdings) {
    if (holding.process != ::getpid() && is_alive(holding.process))
      held += holding.bytes.at(current_device());
  }
  return box().hardware.free_bytes - std::min(held, box().hardware.free_bytes);
}

void publish_holding() { own_holding().bytes.at(current_device()) = gpu().memory.bytes_in_use(); }

}  // namespace cudasim

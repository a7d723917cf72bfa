#include "trouble.hpp"

#include <chrono>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "gpu.hpp"
#include "support/hash.hpp"
#include "support/text.hpp"

namespace cudasim {
namespace {

Trouble strike(Trouble trouble) {
  if (trouble == Trouble::kSegfault) static_cast<void>(std::raise(SIGSEGV));
  if (trouble == Trouble::kExit) std::_Exit(EXIT_FAILURE);
  if (trouble != Trouble::kHang) return trouble;
  ++box().counters.hangs;
  while (!box().faults.release_hangs) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  return Trouble::kNone;
}

Trouble strike_if(bool due) {
  const Trouble trouble = box().faults.trouble;
  return due && trouble != Trouble::kNone && fire() ? strike(trouble) : Trouble::kNone;
}

}  // namespace

bool fire() {
  const int victim = box().faults.only_on_gpu;
  if (victim >= 0 && victim != current_device()) return false;
  if (box().counters.faults_fired >= box().faults.heal_after) return false;
  ++box().counters.faults_fired;
  return true;
}

std::uint64_t roll() {
  return denserun::hash_bytes(
      denserun::cat(box().faults.seed.load(), ' ', ++box().counters.dice_rolls));
}

bool chaos_strikes() {
  const std::uint64_t odds = box().faults.chaos;
  return odds != 0 && roll() % odds == 0 && fire();
}

Trouble meet_trouble_at(std::string_view function) {
  return strike_if(box().faults.trouble_call.view() == function);
}

Trouble meet_trouble_in_product(std::uint64_t rows_before, std::uint64_t rows) {
  constexpr auto kKinds = static_cast<std::uint64_t>(Trouble::kExit);
  if (chaos_strikes()) return strike(static_cast<Trouble>(1 + roll() % kKinds));
  const Faults& faults = box().faults;
  return strike_if(faults.trouble_call.view().empty() && rows_before >= faults.trouble_after_rows &&
                   rows >= faults.trouble_min_rows);
}

}  // namespace cudasim

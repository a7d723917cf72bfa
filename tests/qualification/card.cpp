#include "qualification/card.hpp"

#include "embedded/mischief_ptx.hpp"
#include "support/text.hpp"

namespace denserun::qualification {

Card::Card(int ordinal)
    : device_({.device = ordinal}, observer_),
      module_(make_owned(device_.driver().unload_module, device_.driver().load_module,
                         embedded::kMischiefPtx, 0U, nullptr, nullptr)) {
  device_.driver().get_function(&kernel_, module_.get(), Mischief::kKernel);
}

int Card::launch(Mischief mischief, unsigned blocks, unsigned threads_per_block) {
  void* argument = &mischief;
  return device_.driver().launch.attempt(kernel_, blocks, 1, 1, threads_per_block, 1, 1, 0,
                                         device_.stream(), &argument, nullptr);
}

void Card::write_out_of_bounds() {
  constexpr std::uint64_t kNeverMapped = 0x1000;
  if (const int status = launch({Mischief::Kind::kWrite, kNeverMapped}))
    throw cuda::StepFailed(Call::kCuLaunchKernel, status);
}

void Card::spin_for(std::chrono::nanoseconds time) {
  // A million threads are three times what the largest cards hold at once.
  const Mischief spin{Mischief::Kind::kSpin, static_cast<std::uint64_t>(time.count())};
  if (const int status = launch(spin, 4096, 256))
    throw cuda::StepFailed(Call::kCuLaunchKernel, status);
}

std::vector<cuda::DeviceArray> Card::take_all_memory() {
  constexpr std::size_t kFewestFloats = 16384;
  std::vector<cuda::DeviceArray> arrays;
  for (std::size_t floats = device_.facts().free_bytes / sizeof(float); floats >= kFewestFloats;) {
    try {
      arrays.push_back(device_.allocate(floats));
    } catch (const cuda::StepFailed& failed) {
      if (failed.fault.status != status::kOutOfMemory) throw;
      floats /= 2;
    }
  }
  return arrays;
}

std::string describe(const cuda::StepFailed& failed) {
  const Fault& fault = failed.fault;
  if (fault.status == 0) return cat(name_of(fault.call), ": ", fault.detail.view());
  return cat(name_of(fault.call), " returned ", status_name(fault.call, fault.status));
}

}  // namespace denserun::qualification

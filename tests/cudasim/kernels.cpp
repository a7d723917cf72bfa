#include "kernels.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <mutex>
#include <numeric>
#include <thread>

#include "cuda/kernel_arguments.hpp"
#include "gpu.hpp"
#include "qualification/mischief.hpp"
#include "trouble.hpp"

// What cuda/intrinsics.cuh gives the kernels, with every access checked.
#define DENSERUN_KERNEL static
#define DENSERUN_DEVICE inline

namespace denserun::cuda {
namespace {

// The GPU's mutex guards these.
Index current_thread = 0;
cudasim::Memory* memory = nullptr;
float approximation = 1;

Index thread_index() { return current_thread; }
float load(const float* array, Index index) { return memory->at(array + index, 1)[0]; }
void store(float* array, Index index, float value) { memory->at(array + index, 1)[0] = value; }
float power_of_two(float x) { return std::exp2(x) * approximation; }
float log_base_two(float x) { return std::log2(x * approximation); }

}  // namespace
}  // namespace denserun::cuda

#include "cuda/kernels.cu"

namespace cudasim {
namespace {

namespace device = denserun::cuda;

template <class Arguments, void (*kBody)(Arguments)>
constexpr Kernel kernel(std::string_view name) {
  return {name, sizeof(Arguments), [](const void* parameter) {
            Arguments arguments{};
            std::memcpy(&arguments, parameter, sizeof arguments);
            kBody(arguments);
          }};
}

using denserun::qualification::Mischief;

/// What the qualification's kernel is taken to do on a card. It is bad on purpose, so it is no
/// violation. Its spin holds the GPU's mutex, as the real one takes up all of the GPU.
void act_out(Mischief mischief) {
  if (device::current_thread != 0) return;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  auto* const address = reinterpret_cast<float*>(mischief.operand);
  if (mischief.kind == Mischief::Kind::kSpin) {
    std::this_thread::sleep_for(std::chrono::nanoseconds(mischief.operand));
  } else if (mischief.kind == Mischief::Kind::kTrap) {
    gpu().sticky_status = kLaunchFailed;
  } else if (mischief.operand % sizeof(float) != 0) {
    gpu().sticky_status = kMisalignedAddress;
  } else if (!gpu().memory.holds(address)) {
    gpu().sticky_status = kIllegalAddress;
  } else {
    device::store(address, 0, 0);
  }
}

constexpr std::array kKernels{
    kernel<Mischief, act_out>(Mischief::kKernel),
    kernel<device::ActivateArguments, device::denserun_activate>("denserun_activate"),
    kernel<device::ArithmeticArguments, device::denserun_arithmetic>("denserun_arithmetic"),
    kernel<device::SoftmaxArguments, device::denserun_softmax>("denserun_softmax"),
    kernel<device::ArgMaxArguments, device::denserun_argmax>("denserun_argmax"),
    kernel<device::CopyArguments, device::denserun_copy>("denserun_copy"),
    kernel<device::ReduceArguments, device::denserun_reduce>("denserun_reduce"),
    kernel<device::LayerNormArguments, device::denserun_layer_norm>("denserun_layer_norm"),
    kernel<device::LookupArguments, device::denserun_lookup>("denserun_lookup"),
};

}  // namespace

const Kernel* find_kernel(std::string_view name) {
  const auto* found = std::ranges::find(kKernels, name, &Kernel::name);
  return found == kKernels.end() ? nullptr : found;
}

// A stride with no factor in common with the count visits every thread once.
void run_grid(const Kernel& kernel, const void* parameter, std::uint64_t threads) {
  static std::mutex one_grid;  // The kernels' variables serve all of a process's GPUs.
  const std::lock_guard lock(one_grid);
  std::uint64_t stride = 1 + roll() % threads;
  while (std::gcd(stride, threads) != 1) ++stride;
  device::memory = &gpu().memory;
  // PTX allows ex2.approx two units in the last place.
  device::approximation = box().hardware.perturb_rounding ? 1 + 0x1p-22F : 1;
  device::current_thread = roll() % threads;
  for (std::uint64_t i = 0; i < threads; ++i) {
    device::current_thread = (device::current_thread + stride) % threads;
    kernel.run_thread(parameter);
  }
}

}  // namespace cudasim

// The stand-in for libcuda.so.1.

#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "exports.hpp"
#include "gpu.hpp"
#include "kernels.hpp"

using namespace cudasim;

namespace {

constexpr unsigned kMostThreadsPerBlock = 1024;

std::atomic<pid_t> initialised_in = 0;

void at_exit() {
  if (initialised_in != ::getpid()) return;
  for (int device = 0; device < kMostGpus; ++device) {
    const std::lock_guard lock(gpu(device).mutex);
    Gpu::exiting = true;
    gpu(device).report_leaks();
  }
}

/// CUDA_VISIBLE_DEVICES counts only on a box that has lost a GPU, and names one there.
std::optional<int> only_visible_gpu() {
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  if (visible == nullptr || box().hardware.lost_gpu < 0) return std::nullopt;
  return std::atoi(visible);
}

int visible_gpus() { return only_visible_gpu() ? 1 : box().hardware.gpus; }
bool exists(int device) { return device >= 0 && device < visible_gpus(); }

/// A copy of this library in a folder named compat is of another release than the kernel's module.
int status_of_start() {
  Dl_info self{};
  ::dladdr(reinterpret_cast<const void*>(&status_of_start), &self);
  if (std::strstr(self.dli_fname, "/compat/") != nullptr) return kDriverMismatch;
  const int lost = box().hardware.lost_gpu;
  return lost >= 0 && only_visible_gpu().value_or(lost) == lost ? kUnknown : 0;
}

/// The thread's calls go to this GPU from now on, if there is one.
void turn_to(int device) {
  if (exists(device)) current_device() = device;
}

int query_device(const char* name, int device, const std::function<void()>& answer) {
  return call({name, Library::kCuda, Needs::kInit, {kInvalidDevice, kUnknown}}, [&] {
    if (!exists(device)) return kInvalidDevice;
    answer();
    return 0;
  });
}

/// The number that follows `marker`, or zero.
double number_after(const std::string& text, const std::string& marker) {
  const std::size_t at = text.find(marker);
  return at == std::string::npos ? 0 : std::strtod(&text[at + marker.size()], nullptr);
}

/// Held to the oldest driver and GPU that the product supports: CUDA 10.2 on a Jetson Nano.
int check_ptx(const std::string& ptx) {
  const double version = number_after(ptx, ".version ");
  if (version == 0 || ptx.find(".extern .func") != std::string::npos) return kInvalidPtx;
  if (version > 6.5) return kUnsupportedPtxVersion;
  return number_after(ptx, ".target sm_") <= 53 ? 0 : kInvalidPtx;
}

}  // namespace

int cuInit(unsigned flags) {
  ++box().counters.starts;
  return call({"cuInit",
               Library::kCuda,
               Needs::kNothing,
               {kNoDevice, kStubLibrary, kNotInitialized, kOutOfMemory, kDriverMismatch, kUnknown}},
              [&] {
                require(flags == 0, "the flags must be zero");
                if (const int status = status_of_start()) return status;
                if (initialised_in.exchange(::getpid()) == 0)
                  static_cast<void>(std::atexit(at_exit));
                Gpu::initialised = true;
                return 0;
              });
}

/// NVIDIA's own cudart asks this before cuInit.
int cuDriverGetVersion(int* version) {
  return call({"cuDriverGetVersion", Library::kCuda, Needs::kNothing, {kInvalidDevice, kUnknown}},
              [&] {
                *version = box().hardware.driver_version;
                return 0;
              });
}

int cuDeviceGetCount(int* count) {
  return query_device("cuDeviceGetCount", 0, [&] { *count = visible_gpus(); });
}

int cuDeviceGet(int* device, int ordinal) {
  return query_device("cuDeviceGet", ordinal, [&] { *device = ordinal; });
}

int cuDeviceGetName(char* name, int length, int device) {
  return query_device("cuDeviceGetName", device, [&] {
    std::strncpy(name, box().hardware.gpu.characters.data(), static_cast<std::size_t>(length));
  });
}

int cuDeviceGetAttribute(int* value, int attribute, int device) {
  return query_device("cuDeviceGetAttribute", device, [&] {
    *value = attribute == kIntegrated && box().hardware.integrated ? 1 : 0;
    if (attribute == kPciBus) *value = 1 + device + only_visible_gpu().value_or(0);
    for (const int plain :
         {kWatchdog, kIntegrated, kComputeMode, kPciBus, kPciDevice, kPciDomain}) {
      if (attribute == plain) return;
    }
    require(attribute == kCapabilityMajor || attribute == kCapabilityMinor, "unknown attribute");
    const int capability = box().hardware.capability;
    *value = attribute == kCapabilityMajor ? capability / 10 : capability % 10;
  });
}

int cuDevicePrimaryCtxRetain(void** context, int device) {
  turn_to(device);
  return call({"cuDevicePrimaryCtxRetain",
               Library::kCuda,
               Needs::kInit,
               {kOutOfMemory, kDeviceUnavailable, kEccUncorrectable, kUnknown}},
              [&] {
                require(exists(device), "there is no such device");
                if (gpu().sticky_status != 0) return gpu().sticky_status;
                ++gpu().context_references;
                *context = &gpu();
                return 0;
              });
}

int cuDevicePrimaryCtxRelease_v2(int device) {
  turn_to(device);
  return call(
      {"cuDevicePrimaryCtxRelease_v2", Library::kCuda, Needs::kInit, {kUnknown}, true}, [&] {
        require(exists(device) && gpu().context_references > 0, "the context is not retained");
        if (--gpu().context_references == 0) gpu().report_leaks();
        return 0;
      });
}

int cuCtxSetCurrent(void* context) {
  for (int device = 0; device < kMostGpus; ++device) {
    if (context == &gpu(device)) turn_to(device);
  }
  return call({"cuCtxSetCurrent", Library::kCuda, Needs::kInit, {kUnknown}}, [&] {
    require(context == nullptr || context == &gpu(), "there is no such context");
    has_context() = context != nullptr;
    return 0;
  });
}

int cuThreadExchangeStreamCaptureMode(int* mode) {
  return call({"cuThreadExchangeStreamCaptureMode", Library::kCuda, Needs::kInit, {kUnknown}}, [&] {
    require(*mode >= 0 && *mode <= 2, "there is no such mode");
    std::swap(capture_mode(), *mode);
    return 0;
  });
}

int cuEventSynchronize(void* event) {
  return call({"cuEventSynchronize", Library::kCuda, Needs::kContext, {kInvalidHandle, kUnknown}},
              [&] {
                const Event& marker = gpu().events.at(event);
                require(marker.blocking, "waiting for this event would spin");
                ++box().counters.waits;
                const int status = gpu().finish_job(marker);
                gpu().pace.end_job(speed());
                return status;
              });
}

int cuModuleLoadDataEx(void** module, const void* image, unsigned count, int* options,
                       void** values) {
  return call({"cuModuleLoadDataEx",
               Library::kCuda,
               Needs::kContext,
               {kInvalidPtx, kJitCompilerNotFound, kUnsupportedPtxVersion, kOutOfMemory}},
              [&] {
                require(count == 0 || (options != nullptr && values != nullptr),
                        "the options are null");
                const std::string ptx = static_cast<const char*>(image);
                const int status = check_ptx(ptx);
                if (status == 0) *module = gpu().modules.add({ptx, {}});
                return status;
              });
}

int cuModuleGetFunction(void** function, void* module, const char* name) {
  return call({"cuModuleGetFunction", Library::kCuda, Needs::kContext, {kNotFound, kOutOfMemory}},
              [&] {
                Module& owner = gpu().modules.at(module);
                if (owner.ptx.find(std::string(".entry ") + name + '(') == std::string::npos)
                  return kNotFound;
                const Kernel* kernel = find_kernel(name);
                require(kernel != nullptr, "the simulator lacks this kernel");
                const double bytes = number_after(owner.ptx, name + std::string("_param_0["));
                require(bytes == static_cast<double>(kernel->parameter_bytes) &&
                            owner.ptx.find(name + std::string("_param_1")) == std::string::npos,
                        "the PTX and the source disagree on the kernel's parameters");
                *function = owner.functions.emplace_back(gpu().functions.add(kernel));
                return 0;
              });
}

int cuModuleUnload(void* module) {
  return call({"cuModuleUnload", Library::kCuda, Needs::kContext, {kUnknown}, true}, [&] {
    for (void* function : gpu().modules.at(module).functions) gpu().functions.remove(function);
    gpu().modules.remove(module);
    return 0;
  });
}

int cuLaunchKernel(void* function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                   void* stream, void** parameters, void** extra) {
  return call({"cuLaunchKernel",
               Library::kCuda,
               Needs::kContext,
               {kLaunchOutOfResources, kInvalidValue, kOutOfMemory, kUnknown}},
              [&] {
                const Kernel* kernel = gpu().functions.at(function);
                require(grid_x >= 1 && grid_x <= INT32_MAX, "the grid's size is out of range");
                require(block_x >= 1 && block_x <= kMostThreadsPerBlock,
                        "the block's size is out of range");
                require(grid_y == 1 && grid_z == 1 && block_y == 1 && block_z == 1,
                        "the kernels use only x");
                require(shared_bytes == 0 && extra == nullptr,
                        "the kernels take no shared memory or extras");
                const std::string parameter(static_cast<const char*>(parameters[0]),
                                            kernel->parameter_bytes);
                const std::uint64_t threads = std::uint64_t{grid_x} * block_x;
                const auto queue = [=](void* on, Trouble /*trouble*/) {
                  ++box().counters.launches;
                  gpu().pace.note_work(
                      speed(),
                      bytes_of(std::array{reinterpret_cast<std::uint64_t>(kernel), threads}));
                  gpu().enqueue(on, [=] { run_grid(*kernel, parameter.data(), threads); });
                  return 0;
                };
                return gpu().submit(stream, {queue});
              });
}

#include "diagnosis/diagnose.hpp"

#include <csignal>
#include <map>

#include "policy/reader.hpp"
#include "support/text.hpp"
#include "testing/checks.hpp"
#include "testing/files.hpp"

namespace denserun::testing {
namespace {

/// A box on which all is well, for a test to spoil.
struct Evidence {
  [[nodiscard]] Diagnosis of(const Fault& fault) const {
    return diagnose(fault, device, host, read_policy({}).settings.known_issues);
  }
  [[nodiscard]] std::string cause(const Fault& fault) const { return of(fault).cause; }

  DeviceFacts device{.driver_version = 12040,
                     .capability = 86,
                     .cublas_version = {12, 4, 5},
                     .free_bytes = 8000ULL << 20,
                     .total_bytes = 8192ULL << 20};
  HostFacts host{.has_nvidia_device = true};
};

Fault at_start(Call call, int status = 0) { return {Failure::kInitFailed, call, status}; }

TEST_CASE_FIXTURE(Evidence, "the causes behind cublasCreate's two statuses are told apart") {
  const Fault not_initialized = at_start(Call::kCublasCreate, 1);
  const Fault alloc_failed = at_start(Call::kCublasCreate, 3);
  CHECK(cause(not_initialized) == "unknown");
  CHECK(cause(alloc_failed) == "unknown");

  host.memory_quota = "GPU_MEM_LIMIT_GB=8";
  CHECK(cause(alloc_failed) == "unknown");
  host.jit_cache_problem = "/home/u/.nv: Permission denied";
  CHECK(cause(not_initialized) == "jit_cache_unusable");
  CHECK(cause(alloc_failed) == "unknown");

  device.free_bytes = 41 << 20;
  CHECK(cause(alloc_failed) == "gpu_quota");
  check_mentions(of(alloc_failed).advice, "GPU_MEM_LIMIT_GB=8");
  host.memory_quota.clear();
  CHECK(cause(not_initialized) == "handle_oom");
  CHECK(of(not_initialized).evidence.front().name == "free_mib");
  CHECK(of(not_initialized).evidence.back().name == "jit_cache_problem");
}

TEST_CASE_FIXTURE(Evidence, "with no memory figure, neither memory nor the cache is blamed") {
  device.free_bytes = device.total_bytes = 0;
  host.jit_cache_problem = "unwritable";
  CHECK(cause(at_start(Call::kCublasCreate, 1)) == "unknown");
  CHECK(cause(at_start(Call::kCuDevicePrimaryCtxRetain, 2)) == "handle_oom");
}

TEST_CASE_FIXTURE(Evidence, "a missing driver, a stub and a hidden GPU are told apart") {
  CHECK(cause(at_start(Call::kOpenDriver)) == "no_gpu");
  CHECK(cause(at_start(Call::kCuInit, 34)) == "stub_driver");
  CHECK(cause(at_start(Call::kCuInit, 100)) == "unknown");
  host.has_nvidia_device = false;
  CHECK(cause(at_start(Call::kCuInit, 100)) == "no_gpu");
  CHECK(cause(at_start(Call::kLaunchBackend)) == "worker_unavailable");
}

TEST_CASE_FIXTURE(Evidence,
                  "libraries that are absent, too new or for newer cards are told apart") {
  device.cublas_version = {};
  CHECK(cause(at_start(Call::kOpenLibraries)) == "library_missing");
  CHECK(cause({Failure::kTimeout, Call::kOpenLibraries}) == "unknown");
  device.unsuitable_major = 13;
  CHECK(cause(at_start(Call::kOpenLibraries)) == "driver_too_old");
  device.driver_version = 13000;
  CHECK(cause(at_start(Call::kOpenLibraries)) == "gpu_arch_dropped");
}

TEST_CASE_FIXTURE(Evidence, "a library is older than a GPU only across generations") {
  const auto too_old = [&](CublasVersion version, int capability) {
    device.cublas_version = version;
    device.capability = capability;
    return cause({Failure::kLaunchFailed, Call::kCublasSgemm, 13}) == "library_older_than_gpu";
  };
  CHECK(too_old({10, 2, 2}, 86));
  CHECK(too_old({11, 10, 3}, 90));
  CHECK(too_old({12, 4, 5}, 120));
  CHECK_FALSE(too_old({10, 2, 2}, 75));
  CHECK_FALSE(too_old({11, 2, 0}, 89));
  CHECK_FALSE(too_old({11, 11, 3}, 90));
}

TEST_CASE_FIXTURE(Evidence, "the GEMV bug needs its versions, a GEMV and many rows") {
  Fault fault{.failure = Failure::kLaunchFailed, .status = 7, .rows = 4'704'000, .ran_gemv = true};
  const auto blamed = [&](CublasVersion version) {
    device.cublas_version = version;
    return cause(fault) == "cublas_gemv_large_dim";
  };
  for (const CublasVersion bad : {CublasVersion{11, 3, 1}, {11, 4, 1}, {11, 5, 1}})
    CHECK(blamed(bad));
  for (const CublasVersion good : {CublasVersion{11, 2, 1}, {11, 3, 0}, {11, 5, 2}, {11, 11, 3}})
    CHECK_FALSE(blamed(good));
  fault.ran_gemv = false;
  CHECK_FALSE(blamed({11, 4, 1}));
  fault.ran_gemv = true;
  fault.rows = 1000;
  CHECK_FALSE(blamed({11, 4, 1}));
}

TEST_CASE_FIXTURE(Evidence, "faults in use") {
  CHECK(cause({.failure = Failure::kOutOfMemory, .call = Call::kCudaMalloc, .rows = 9}) ==
        "batch_oom");
  CHECK(cause({Failure::kOutOfMemory, Call::kCudaMalloc, 2}) == "weights_oom");
  check_mentions(
      of({.failure = Failure::kOutOfMemory, .detail = Fault::Detail("gpu.memory_limit is 9")})
          .advice,
      "Raise gpu.memory_limit");
  CHECK(cause({Failure::kContextLost, Call::kCuEventSynchronize, 700}) == "context_poisoned");
  CHECK(cause({Failure::kContextLost, Call::kCuEventSynchronize, 999}) == "unknown");
  CHECK(cause({.failure = Failure::kTimeout, .call = Call::kCublasSgemm, .rows = 9}) ==
        "driver_hang");
  CHECK(cause({.failure = Failure::kTimeout, .rows = 9}) == "unknown");
  CHECK(cause({Failure::kCrash, Call::kCuInit, 0, SIGSEGV}) == "driver_crash_on_init");
  CHECK(cause({Failure::kCrash, Call::kCuInit, 0, SIGKILL}) == "unknown");
}

TEST_CASE("the manual lists every cause") {
  const std::string manual = contents_of(source_path("docs/failures.md"));
  for (const std::string_view cause : built_in_causes())
    check_mentions(manual, "| `" + std::string(cause) + "` |");
}

struct LaidOutBox {
  HostFacts gather() {
    HostView host{root.path(), {}};
    for (const auto& [name, value] : variables)
      host.environment.entries.push_back(cat(name, '=', value));
    return gather_host_facts(host);
  }

  TempFolder root;
  std::map<std::string, std::string> variables;
};

TEST_CASE_FIXTURE(LaidOutBox, "an NVIDIA device is seen on the PCI bus") {
  root.write("sys/bus/pci/devices/0000:00:01.0/vendor", "0x8086\n");
  CHECK_FALSE(gather().has_nvidia_device);
  root.write("sys/bus/pci/devices/0000:3b:00.0/vendor", "0x10de\n");
  CHECK(gather().has_nvidia_device);
}

TEST_CASE_FIXTURE(LaidOutBox, "a quota is seen in the environment or the preload list") {
  CHECK(gather().memory_quota == "");
  root.write("etc/ld.so.preload", "/usr/local/vgpu/libvgpu.so\n");
  CHECK(gather().memory_quota == "libvgpu.so is preloaded");
  variables["CUDA_DEVICE_MEMORY_LIMIT_0"] = "512m";
  CHECK(gather().memory_quota == "CUDA_DEVICE_MEMORY_LIMIT_0=512m");
}

TEST_CASE_FIXTURE(LaidOutBox, "the JIT cache is judged by the nearest folder that exists") {
  variables["HOME"] = "/home/u";
  root.write("home/u/.profile", "");
  CHECK(gather().jit_cache_path == "/home/u/.nv/ComputeCache");
  CHECK(gather().jit_cache_problem == "");
  root.write("home/u/.nv", "");
  CHECK(gather().jit_cache_problem == "/home/u/.nv is not a directory");
  variables["CUDA_CACHE_DISABLE"] = "1";
  CHECK(gather().jit_cache_problem == "");
}

}  // namespace
}  // namespace denserun::testing

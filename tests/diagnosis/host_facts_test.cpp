// Boxes laid out as files.

#include <sys/stat.h>

#include <fstream>

#include "backend/library_files.hpp"
#include "diagnosis/host_inspector.hpp"
#include "testing/checks.hpp"
#include "testing/files.hpp"

namespace denserun::testing {
namespace {

struct LaidOutBox {
  [[nodiscard]] HostFacts gather() const { return gather_host_facts({root.path(), environment}); }

  void add_pci_device(const std::string& slot, const char* vendor, const char* kind) const {
    root.write("sys/bus/pci/devices/" + slot + "/vendor", vendor);
    root.write("sys/bus/pci/devices/" + slot + "/class", kind);
  }

  TempFolder root;
  Environment environment;
};

TEST_CASE_FIXTURE(LaidOutBox, "a server") {
  add_pci_device("0000:00:01.0", "0x8086\n", "0x030000\n");
  add_pci_device("0000:3b:00.1", "0x10de\n", "0x040300\n");
  CHECK_FALSE(gather().has_nvidia_device);

  add_pci_device("0000:3b:00.0", "0x10de\n", "0x030200\n");
  root.write("proc/driver/nvidia/version",
             "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  575.57.08  Release Build\n");
  root.write("proc/driver/nvidia/capabilities/gpu0/mig/gi1/access", "");
  root.write("sys/module/nvidia_uvm/parameters/uvm_disable_hmm", "N\n");
  root.write("sys/power/suspend_stats/success", "2\n");
  root.write("proc/uptime", "86.51 120.00\n");
  root.write("dev/nvidiactl", "");
  const HostFacts facts = gather();
  CHECK((facts.has_pci_gpu && facts.hmm_is_enabled && !facts.has_uvm_node && !facts.mig_is_empty &&
         !facts.gpu_is_off_bus));
  CHECK((facts.module_version == "575.57.08" && facts.uptime_seconds == 86 && facts.suspends == 2));
  CHECK((facts.device_node == "/dev/nvidiactl" && facts.device_node_error == 0));

  std::filesystem::remove_all(root.path("proc/driver/nvidia/capabilities/gpu0/mig/gi1"));
  root.write("sys/bus/pci/devices/0000:3b:00.0/config", "\xff\xff\xff\xff");
  root.write("proc/driver/nvidia/gpus/0000:3b:00.0/information", "Model: NVIDIA RTX A1000\n");
  CHECK((!gather().mig_is_empty && gather().gpu_is_off_bus));
  root.write("proc/driver/nvidia/gpus/0000:3b:00.0/information", "Model: NVIDIA A100-SXM4-40GB\n");
  root.write("sys/bus/pci/devices/0000:3b:00.0/physfn", "");
  CHECK((gather().mig_is_empty && !gather().gpu_is_off_bus));
}

TEST_CASE_FIXTURE(LaidOutBox, "a Jetson") {
  root.write("etc/nv_tegra_release",
             "# R36 (release), REVISION: 4.7, GCID: 42132812, BOARD: generic\n");
  root.write("proc/meminfo", "MemTotal: 7802700 kB\nMemFree: 10 kB\nMemAvailable:    2048 kB\n");
  const HostFacts facts = gather();
  CHECK((facts.has_nvidia_device && facts.tegra_release == "36.4.7" &&
         facts.available_memory == 2U << 20));
}

TEST_CASE_FIXTURE(LaidOutBox, "WSL") {
  root.write("dev/dxg", "");
  CHECK((gather().in_wsl && gather().has_nvidia_device && !gather().in_container));
}

TEST_CASE_FIXTURE(LaidOutBox, "a container that shares its GPU") {
  root.write(".dockerenv", "");
  root.write("etc/ld.so.preload", "/usr/local/vgpu/libvgpu.so\n");
  root.write("proc/self/status", "Name:\tx\nSeccomp:\t2\nSeccomp_filters:\t1\n");
  root.write("proc/self/limits",
             "Max address space         4294967296           unlimited            bytes\n");
  const HostFacts facts = gather();
  CHECK(
      (facts.in_container && facts.has_interposer && facts.has_seccomp && !facts.visible_devices));
  CHECK(
      (facts.memory_quota == "libvgpu.so is preloaded" && facts.address_space_limit == 1ULL << 32));
  environment.set("CUDA_DEVICE_MEMORY_LIMIT_0", "512m");
  environment.set("CUDA_VISIBLE_DEVICES", "");
  CHECK((gather().memory_quota == "CUDA_DEVICE_MEMORY_LIMIT_0=512m" &&
         gather().visible_devices == ""));
}

TEST_CASE("AddressSanitizer is seen in this very process, if it is there") {
#ifdef __SANITIZE_ADDRESS__
  CHECK(gather_host_facts({}).asan_guards_gap);
#elif !defined(__clang__)
  CHECK_FALSE(gather_host_facts({}).asan_guards_gap);
#endif
  CHECK_FALSE(gather_host_facts({"/", {{"ASAN_OPTIONS=protect_shadow_gap=0"}}}).asan_guards_gap);
}

TEST_CASE_FIXTURE(LaidOutBox,
                  "the JIT cache is judged by the nearest folder that exists, and none is made") {
  environment.set("HOME", "/home/u");
  root.write("home/u/.profile", "");
  CHECK(gather().jit_cache_path == "/home/u/.nv/ComputeCache");
  CHECK(gather().jit_cache_problem == "");
  root.write("home/u/.nv", "");
  CHECK(gather().jit_cache_problem == "/home/u/.nv is not a directory");
  environment.set("CUDA_CACHE_DISABLE", "1");
  CHECK((gather().jit_cache_is_off && gather().jit_cache_problem.empty()));
}

TEST_CASE_FIXTURE(LaidOutBox,
                  "a file that does not answer costs the deadline, and the last facts stand") {
  root.write("proc/uptime", "7.0");
  HostInspector inspector({root.path(), {}});
  CHECK(inspector.look(std::chrono::hours(1)).uptime_seconds == 7);
  std::filesystem::remove(root.path("proc/uptime"));
  REQUIRE(::mkfifo(root.path("proc/uptime").c_str(), 0600) == 0);
  CHECK(inspector.look(std::chrono::milliseconds(1)).uptime_seconds == 7);
  CHECK(inspector.look(std::chrono::milliseconds(1)).uptime_seconds == 7);
  std::ofstream(root.path("proc/uptime")) << "8.0";
}

TEST_CASE_FIXTURE(LaidOutBox, "a cuBLASLt from another install is told by its name or its size") {
  const std::string cublas = root.write("a/libcublas.so.12", "");
  CHECK_FALSE(are_mixed(cublas, root.write("a/libcublasLt.so.12", "same"), 12));
  CHECK_FALSE(are_mixed(cublas, root.write("copy/libcublasLt.so.12", "same"), 12));
  CHECK(are_mixed(cublas, root.write("b/libcublasLt.so.12", "another"), 12));
  CHECK(are_mixed("/a/libcublas.so.11.4.1.1043", "/a/libcublasLt.so.11.11.3.6", 11));
}

}  // namespace
}  // namespace denserun::testing

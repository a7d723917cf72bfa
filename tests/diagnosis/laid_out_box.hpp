#pragma once

#include "diagnosis/host_facts.hpp"
#include "support/text.hpp"
#include "testing/files.hpp"

namespace denserun::testing {

/// A box's /dev, /proc and /sys as ordinary files.
struct LaidOutBox {
  [[nodiscard]] HostFacts gather() const { return gather_host_facts({root.path(), environment}); }

  void add_pci_device(const std::string& slot, const char* vendor, const char* kind) const {
    root.write("sys/bus/pci/devices/" + slot + "/vendor", vendor);
    root.write("sys/bus/pci/devices/" + slot + "/class", kind);
  }

  /// At the addresses that the simulator gives them, with a driver and its nodes.
  void add_gpus(int count) const {
    for (int gpu = 0; gpu < count; ++gpu) {
      add_pci_device(cat("0000:0", gpu + 1, ":00.0"), "0x10de\n", "0x030200\n");
      root.write(cat("dev/nvidia", gpu), "");
    }
    root.write("dev/nvidiactl", "");
    root.write("dev/nvidia-uvm", "");
    root.write("proc/driver/nvidia/version",
               "NVRM version: NVIDIA UNIX Kernel Module  550.120  x\n");
  }

  void log(std::string_view line) {
    kernel_log += cat("4,", ++records, ",1000,-;", line, '\n');
    root.write("dev/kmsg", kernel_log);
  }

  TempFolder root;
  Environment environment;
  std::string kernel_log;
  int records = 0;
};

}  // namespace denserun::testing

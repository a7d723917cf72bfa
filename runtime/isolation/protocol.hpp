#pragma once

// What passes between an IsolatedBackend and serve(). Commands are answered in order.

#include <cstdint>

#include "backend/backend.hpp"
#include "backend/fixed_text.hpp"
#include "backend/gpu_readings.hpp"

namespace denserun {

struct Command {
  enum class Kind : std::uint64_t { kStart, kLoad, kRun, kUnload };
  Kind kind = Kind::kStart;
  JobSpec job;                    ///< Loading and unloading use only its model.
  std::uint64_t model_bytes = 0;  ///< The size of the model.bin that follows kLoad.
};

/// Any number of kFacts, each followed by DeviceFacts; then kDone, or kFault and a Fault.
enum class Reply : std::uint32_t { kFacts, kDone, kFault };

/// The first thing that a worker sends. Its size is the same in every version. Its text holds a
/// fingerprint of the sources that define the messages, so that it need never be updated by hand.
using Greeting = FixedText<96>;
Greeting greeting();

/// A worker with this argument, then NVML's file and a PCI address, only sends NvmlMessages.
inline constexpr const char* kNvmlArgument = "nvml";
struct NvmlMessage {
  std::optional<GpuReadings> readings;  ///< All of them so far, if NVML has loaded.
  bool is_last = false;
};

// Where a worker finds what it inherits.
inline constexpr int kWorkerChannel = 3;
inline constexpr int kWorkerMemory = 4;

}  // namespace denserun

#include "diagnosis/diagnose.hpp"
#include "fuzzing.hpp"

namespace denserun::fuzzing {

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const MemoryFile kmsg(as_text(data, size));
  HostFacts host;
  host.now.pci_gpus = {{"0000:01:00"}, {"0000:02:00"}};
  host.now.kernel_events = KernelLog::read(kmsg.path()).value_or(KernelLog()).events();
  expect(host.now.kernel_events.size() <= KernelLog::kMostEvents, "the events are bounded");
  const Diagnosis diagnosis =
      diagnose({Failure::kInitFailed, Call::kCuInit, status::kUnknown}, {}, host, {});
  expect(!diagnosis.advice.empty(), "there is advice");
  return 0;
}

}  // namespace denserun::fuzzing

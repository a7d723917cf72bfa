// What the stand-in for libcuda has for the fast path: polling, registered memory and graphs.
// Corruption that strikes one of these by name makes that option give wrong numbers.

#include <sys/mman.h>
#include <unistd.h>

#include "exports.hpp"
#include "gpu.hpp"
#include "products.hpp"
#include "trouble.hpp"

using namespace cudasim;

namespace {

/// Far more than fit in a short spin.
constexpr std::uint64_t kMostPolls = 20'000;

int call_driver(const char* name, std::initializer_list<int> statuses,
                const std::function<int()>& body) {
  return call({name, Library::kCuda, Needs::kContext, statuses}, body);
}

int let_go(const char* name, const std::function<void()>& body) {
  return call({name, Library::kCuda, Needs::kContext, {kInvalidValue}, true}, [&] {
    body();
    return 0;
  });
}

bool is_corrupted() { return trouble_in_call() == Trouble::kCorruption; }

bool exists(std::span<char> bytes) {
  const std::size_t offset = reinterpret_cast<std::uintptr_t>(bytes.data()) % ::getpagesize();
  return ::msync(bytes.data() - offset, bytes.size() + offset, MS_ASYNC) == 0;
}

/// A product may hang, so this is done without the GPU's mutex.
std::vector<Trouble> meet_troubles_in(void* executable) {
  std::vector<std::uint64_t> rows;
  if (const std::lock_guard lock(gpu().mutex); gpu().executables.all().contains(executable)) {
    for (const Operation& each : gpu().executables.at(executable))
      rows.push_back(each.product_rows);
  }
  std::vector<Trouble> troubles;
  std::uint64_t rows_before = product_rows_so_far();
  for (const std::uint64_t each : rows) {
    troubles.push_back(each == 0 ? Trouble::kNone : meet_trouble_in_product(rows_before, each));
    if (troubles.back() == Trouble::kLaunchFailure || troubles.back() == Trouble::kPoison) break;
    rows_before += each;
  }
  troubles.resize(rows.size());
  return troubles;
}

}  // namespace

int cuEventQuery(void* event) {
  return call_driver("cuEventQuery", {kInvalidHandle, kOutOfMemory, kUnknown}, [&] {
    Event& marker = gpu().events.at(event);
    require(++marker.polls <= kMostPolls, "the spin does not end");
    if (is_corrupted()) return 0;
    if (const int status = gpu().finish_job(marker)) return status;
    if (!gpu().pace.is_due(speed())) return kNotReady;
    gpu().pace.end_job(speed());
    return 0;
  });
}

int cuMemHostRegister_v2(void* memory, std::size_t size, unsigned flags) {
  return call_driver(
      "cuMemHostRegister_v2", {kNotSupported, kOutOfMemory, kNotPermitted, kInvalidValue}, [&] {
        const std::span bytes(static_cast<char*>(memory), size);
        gpu().require_relaxed_capture();
        require((flags & ~kRegisterMapped) == 0, "only plain and mapped memory are simulated");
        require(size > 0 && exists(bytes), "there is no such memory");
        if (gpu().locked.overlaps(bytes))
          throw Violation("it is locked already", kAlreadyRegistered);
        if (box().hardware.integrated && box().hardware.capability < 72) return kNotSupported;
        if (size > box().faults.largest_pinned && fire()) return kOutOfMemory;
        ++box().counters.allocations;
        LockedMemory::Block& block = gpu().locked.add(bytes);
        block.may_be_mapped = flags == kRegisterMapped;
        block.loses_downloads = is_corrupted();
        return 0;
      });
}

int cuMemHostUnregister(void* memory) {
  return let_go("cuMemHostUnregister", [&] {
    const LockedMemory::Block& block = gpu().locked.at(memory);
    require(block.own.empty(), "it is not registered memory");
    require(exists({static_cast<char*>(memory), block.bytes.size()}), "the memory has gone");
    if (block.mapped != nullptr) gpu().memory.free(block.mapped);
    gpu().locked.remove(memory);
  });
}

// The address is never the host's own, which only some GPUs can use.
int cuMemHostGetDevicePointer_v2(unsigned long long* address, void* memory, unsigned flags) {
  return call_driver("cuMemHostGetDevicePointer_v2", {kInvalidValue}, [&] {
    LockedMemory::Block& block = gpu().locked.at(memory);
    require(flags == 0 && block.may_be_mapped, "the memory was not registered for mapping");
    const std::span floats(static_cast<float*>(memory), block.bytes.size() / sizeof(float));
    if (block.mapped == nullptr)
      block.mapped =
          is_corrupted() ? gpu().memory.allocate(floats.size_bytes()) : gpu().memory.map(floats);
    *address = reinterpret_cast<std::uintptr_t>(block.mapped);
    return 0;
  });
}

int cuStreamBeginCapture_v2(void* stream, int mode) {
  return call_driver("cuStreamBeginCapture_v2", {kCaptureUnsupported, kInvalidValue}, [&] {
    require(mode == 1 || mode == kRelaxedCapture,
            "a global capture would break other threads' calls");
    gpu().outside_capture(stream).capture = {std::this_thread::get_id(), mode == kRelaxedCapture};
    return 0;
  });
}

int cuStreamEndCapture(void* stream, void** graph) {
  const auto end = [&] {
    std::optional<Capture>& capture = gpu().streams.at(stream).capture;
    require(capture.has_value(), "the stream is not being captured");
    require(capture->is_relaxed || capture->thread == std::this_thread::get_id(),
            "the capture was begun on another thread");
    *graph = capture->is_invalidated ? nullptr : gpu().graphs.add(std::move(capture->graph));
    capture.reset();
    return *graph == nullptr ? kCaptureInvalidated : 0;
  };
  return call({"cuStreamEndCapture", Library::kCuda, Needs::kContext, {kCaptureInvalidated}, true},
              end);
}

int cuGraphInstantiate_v2(void** executable, void* graph, void** /*bad_node*/, char* log,
                          std::size_t log_size) {
  return call_driver("cuGraphInstantiate_v2", {kOutOfMemory, kInvalidValue, kNotSupported}, [&] {
    require(log != nullptr || log_size == 0, "the log is null");
    ++box().counters.allocations;
    *executable = gpu().executables.add(gpu().graphs.at(graph));
    return 0;
  });
}

int cuGraphLaunch(void* executable, void* stream) {
  const std::vector<Trouble> troubles = meet_troubles_in(executable);
  return call_driver("cuGraphLaunch", {kLaunchOutOfResources, kInvalidValue, kOutOfMemory}, [&] {
    const Graph& graph = gpu().executables.at(executable);
    gpu().outside_capture(stream);
    ++box().counters.graph_launches;
    for (std::size_t i = 0; i < graph.size(); ++i) {
      if (graph[i].submit(stream, is_corrupted() ? Trouble::kCorruption : troubles.at(i)) != 0)
        return kLaunchOutOfResources;
    }
    return 0;
  });
}

int cuGraphDestroy(void* graph) {
  return let_go("cuGraphDestroy", [&] { gpu().graphs.remove(graph); });
}

int cuGraphExecDestroy(void* executable) {
  return let_go("cuGraphExecDestroy", [&] { gpu().executables.remove(executable); });
}

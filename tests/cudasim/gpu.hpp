#pragma once

// The simulated GPU as one process sees it, shared by the stand-in libraries.

#include <cstdint>
#include <deque>
#include <functional>
#include <initializer_list>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "box.hpp"
#include "constants.hpp"
#include "locked_memory.hpp"
#include "memory.hpp"
#include "pace.hpp"

namespace cudasim {

/// Objects of one kind, by handles that mean nothing and are never reused.
template <class Object>
class Handles {
 public:
  explicit Handles(const char* kind) : kind_(kind) {}

  void* add(Object object) {
    static std::atomic<std::uintptr_t> serial = reinterpret_cast<std::uintptr_t>(this) << 8;
    void* handle = reinterpret_cast<void*>(++serial);  // NOLINT(performance-no-int-to-ptr)
    objects_.emplace(handle, std::move(object));
    return handle;
  }

  Object& at(void* handle) {
    const auto found = objects_.find(handle);
    if (found == objects_.end()) throw Violation(std::string("there is no such ") + kind_);
    return found->second;
  }

  void remove(void* handle) {
    at(handle);
    objects_.erase(handle);
  }

  [[nodiscard]] std::map<void*, Object>& all() { return objects_; }

 private:
  const char* kind_;
  std::map<void*, Object> objects_;
};

/// A copy, kernel or product, which can be queued now or captured and queued again and again.
struct Operation {
  /// Queues it on a stream and returns a status. Only a product acts out the trouble.
  std::function<int(void* stream, Trouble trouble)> submit;
  std::uint64_t product_rows = 0;
};
using Graph = std::vector<Operation>;

struct Capture {
  std::thread::id thread;
  bool is_relaxed = false;
  bool is_invalidated = false;
  Graph graph;
};

/// Work is done only when someone waits for it, and only on the stream that is waited for.
struct Stream {
  std::deque<std::function<void()>> pending;
  std::uint64_t finished = 0;
  std::optional<Capture> capture;
};

struct Event {
  bool blocking = false;
  void* stream = nullptr;
  std::uint64_t position = 0;
  std::uint64_t polls = 0;  ///< Since it was recorded.
};

struct Blas {
  void* stream = nullptr;
  const void* workspace = nullptr;
};

struct Kernel;

struct Module {
  std::string ptx;
  std::vector<void*> functions;
};

struct Gpu {
  std::mutex mutex;
  static std::atomic<bool> initialised;
  static std::atomic<bool> exiting;
  int sticky_status = 0;  ///< Once set, it lasts as long as the process.
  int context_references = 0;
  std::uint64_t product_rows = 0;

  Pace pace;
  Memory memory;
  LockedMemory locked;
  Handles<Stream> streams{"stream"};
  Handles<Event> events{"event"};
  Handles<Module> modules{"module"};
  Handles<const Kernel*> functions{"function"};
  Handles<Blas> blas{"cuBLAS handle"};
  Handles<Graph> graphs{"graph"};
  Handles<Graph> executables{"executable graph"};

  /// Queues the operation, or captures it. Returns its status.
  int submit(void* stream, Operation operation, Trouble trouble = Trouble::kNone);
  /// The stream, for a use that a capture forbids.
  Stream& outside_capture(void* stream);
  /// For a call such as an allocation, which most modes of capture forbid.
  void require_relaxed_capture();
  /// As any failed call does to those of its thread.
  void invalidate_captures();

  void enqueue(void* stream, std::function<void()> work);
  /// Does the stream's work up to `position`. Returns the sticky status, if that makes one.
  int finish(void* stream, std::uint64_t position = UINT64_MAX);
  void finish_all();
  /// Does, or replays, the work before an event.
  int finish_job(const Event& event);

  /// Counts and prints what is still alive.
  void report_leaks();
};

/// The number of the GPU that the calling thread's calls go to.
int& current_device();
Gpu& gpu(int device = current_device());
inline const Speed& speed() { return box().speeds.at(current_device()); }

/// Whether the calling thread has the context.
bool& has_context();

/// The calling thread's, which starts as the strictest.
int& capture_mode();

/// The trouble that has struck the present call, for a body that acts out corruption.
Trouble trouble_in_call();

enum class Library { kCuda, kCublas };

/// What must be so before a function may be called.
enum class Needs { kNothing, kInit, kContext };

struct Function {
  const char* name;
  Library library;
  Needs needs;
  /// The statuses that it can be made to fail with. If it needs the context and is not cuBLAS's,
  /// the sticky ones come on top: any call may be the first to report an earlier fault.
  std::initializer_list<int> statuses;
  /// It lets go of something or waits, and does that even if it reports a failure.
  bool always_runs = false;
};

/// The way into every function: counts the call, checks its preconditions, fires any fault that is
/// due, and otherwise returns `body()`, which runs under the GPU's mutex.
int call(const Function& function, const std::function<int()>& body);

/// Throws Violation unless `condition` holds.
void require(bool condition, const char* complaint);

}  // namespace cudasim

#pragma once

#include <atomic>
#include <cstddef>
#include <span>

#include "backend/call.hpp"
#include "support/descriptor.hpp"

namespace denserun {

/// Where a backend leaves word of what it is doing, for the time when it can no longer answer.
struct Noticeboard {
  std::atomic<Call> call;
  std::atomic<int> fatal_signal;
  std::atomic<unsigned> handovers;

  /// Each side calls this before it sends and after it receives. The language does not promise that
  /// a socket orders the two sides' use of the staging memory, and ThreadSanitizer cannot see it.
  void hand_over() { handovers.fetch_add(1, std::memory_order_acq_rel); }
};

/// A noticeboard and the staging memory, mapped once for the life of one backend. Pages cost
/// nothing until they are used. Failures throw std::system_error.
class SharedMemory {
 public:
  /// Memory for the threads of this process.
  explicit SharedMemory(std::size_t staging_bytes);
  /// Maps a file from make_file(), in this process or another.
  explicit SharedMemory(Descriptor file);
  SharedMemory(const SharedMemory&) = delete;
  SharedMemory& operator=(const SharedMemory&) = delete;
  ~SharedMemory();

  /// The file's size is sealed, so neither process can make the other's mapping fault.
  static Descriptor make_file(std::size_t staging_bytes);

  [[nodiscard]] Noticeboard& noticeboard() const;
  [[nodiscard]] std::span<float> staging() const;
  [[nodiscard]] int descriptor() const { return file_.get(); }

  /// Makes sure of the pages for the first `bytes` of staging. Touching a page of the file that the
  /// system cannot provide would raise SIGBUS.
  [[nodiscard]] bool reserve(std::size_t bytes);

 private:
  Descriptor file_;
  std::size_t reserved_ = 0;
  std::size_t size_;
  char* base_;
};

}  // namespace denserun

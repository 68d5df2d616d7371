/// Copies, wipes and page faults on host memory, gathered so that all threads share them. One
/// thread moves only a fraction of what PCIe carries.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace griffin::core {

/// The tasks run in any order, so none may write what another reads or writes.
class MemoryTasks {
 public:
  void copy(const void* source, void* destination, std::int64_t bytes);
  void wipe(void* data, std::int64_t bytes);

  /// Takes the page faults of memory that will be written later, and keeps its contents. Threads
  /// that first touch one huge page together each clear a page of their own, and all but one throw
  /// it away. Here a huge page is one thread's.
  void prefault(void* data, std::int64_t bytes);

  /// Runs the tasks so far, and forgets them.
  void run();

 private:
  enum class Kind : std::uint8_t { prefault, copy, wipe };

  struct Task {
    Kind kind;
    const std::byte* source;
    std::byte* destination;
    std::int64_t bytes;
  };

  void add(const Task& whole, std::int64_t piece);

  std::vector<Task> tasks_;
};

}  // namespace griffin::core

#include "core/memory_tasks.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "core/cpu.h"
#include "core/secret.h"

namespace griffin::core {
namespace {

constexpr std::int64_t kPiece = 256 << 10;

std::int64_t offset_in(const void* address, std::int64_t block) {
  return static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(address) % block);
}

/// A kernel older than 5.14 refuses, and the faults then come with the first writes.
void populate(std::byte* data, std::int64_t bytes) {
  const std::int64_t before = offset_in(data, sysconf(_SC_PAGESIZE));
  madvise(data - before, before + bytes, MADV_POPULATE_WRITE);
}

}  // namespace

void MemoryTasks::copy(const void* source, void* destination, std::int64_t bytes) {
  add({Kind::copy, static_cast<const std::byte*>(source), static_cast<std::byte*>(destination),
       bytes},
      kPiece);
}

void MemoryTasks::wipe(void* data, std::int64_t bytes) {
  add({Kind::wipe, nullptr, static_cast<std::byte*>(data), bytes}, kPiece);
}

void MemoryTasks::prefault(void* data, std::int64_t bytes) {
  add({Kind::prefault, nullptr, static_cast<std::byte*>(data), bytes}, kHugePage);
}

/// Cuts it where the destination's address is a multiple of `piece`.
void MemoryTasks::add(const Task& whole, std::int64_t piece) {
  for (std::int64_t done = 0; done < whole.bytes; done += tasks_.back().bytes) {
    std::byte* const destination = whole.destination + done;
    tasks_.push_back({whole.kind, whole.source != nullptr ? whole.source + done : nullptr,
                      destination,
                      std::min(whole.bytes - done, piece - offset_in(destination, piece))});
  }
}

void MemoryTasks::run() {
  // The faults take longest, so they start first.
  std::ranges::stable_sort(tasks_, {}, &Task::kind);
  run_workers(static_cast<int>(tasks_.size()), [&](int index) {
    const Task& task = tasks_[index];
    switch (task.kind) {
      case Kind::prefault:
        return populate(task.destination, task.bytes);
      case Kind::copy:
        return with_wiped_stack([&] { std::memcpy(task.destination, task.source, task.bytes); });
      case Kind::wipe:
        return core::wipe(task.destination, task.bytes);
    }
  });
  tasks_.clear();
}

}  // namespace griffin::core

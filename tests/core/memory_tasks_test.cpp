#include "core/memory_tasks.h"

#include <algorithm>
#include <vector>

#include "core/cpu.h"
#include "threads.h"

namespace griffin::core {
namespace {

using HostMemoryTasks = test::ThreadsTest;
using Bytes = std::vector<std::uint8_t>;

constexpr std::int64_t kSize = kHugePage + 1000;

Bytes counting(std::uint8_t first) {
  Bytes bytes(kSize);
  for (std::int64_t i = 0; i < kSize; ++i) bytes[i] = static_cast<std::uint8_t>(first + i % 251);
  return bytes;
}

TEST_F(HostMemoryTasks, TouchExactlyTheirBytesAtAnyAlignment) {
  const Bytes source = counting(1);
  const Bytes before = counting(3);
  MemoryTasks tasks;
  for (const std::int64_t offset : {0, 1, 63}) {
    for (const std::int64_t bytes : {0L, 1L, 64L, 191L, kHugePage + 77}) {
      Bytes copied = before;
      Bytes wiped = before;
      Bytes faulted = before;
      tasks.copy(source.data() + 5, copied.data() + offset, bytes);
      tasks.wipe(wiped.data() + offset, bytes);
      tasks.prefault(faulted.data() + offset, bytes);
      tasks.run();

      Bytes expected = before;
      EXPECT_TRUE(faulted == expected) << offset << ", " << bytes;
      std::copy_n(source.begin() + 5, bytes, expected.begin() + offset);
      EXPECT_TRUE(copied == expected) << offset << ", " << bytes;
      std::fill_n(expected.begin() + offset, bytes, 0);
      EXPECT_TRUE(wiped == expected) << offset << ", " << bytes;
    }
  }
}

}  // namespace
}  // namespace griffin::core

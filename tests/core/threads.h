#pragma once

#include <gtest/gtest.h>
#include <omp.h>

#include <atomic>
#include <thread>

namespace griffin::test {

/// Four threads, however many cores there are.
class ThreadsTest : public testing::Test {
 public:
  static constexpr int kThreads = 4;

  ThreadsTest() { omp_set_num_threads(kThreads); }
  ~ThreadsTest() override { omp_set_num_threads(previous_); }

 private:
  int previous_ = omp_get_max_threads();
};

/// Counts this thread in, and waits for `count`. Shares that do so run on different threads.
inline void meet(std::atomic<int>& arrived, int count) {
  for (++arrived; arrived < count;) std::this_thread::yield();
}

}  // namespace griffin::test

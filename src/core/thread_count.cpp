#include "core/thread_count.h"

#include <omp.h>

#include <atomic>

#include "core/fail.h"
#include "griffin/threads.h"

namespace griffin {
namespace {

std::atomic<int> count_for_new_threads = 0;

/// A call reads the count once for its scratch and again for its workers, so no other thread may
/// change it.
int& own_thread_count() {
  thread_local int count = count_for_new_threads;
  return count;
}

}  // namespace

int num_threads() { return own_thread_count() > 0 ? own_thread_count() : omp_get_max_threads(); }

void set_num_threads(int count) {
  if (count < 0 || count > kMostThreads) {
    core::fail("set_num_threads", "count is {}, but must be from 1 to {}, or 0 for the default",
               count, kMostThreads);
  }
  count_for_new_threads = count;
  core::set_own_num_threads(count);
}

void core::set_own_num_threads(int count) { own_thread_count() = count; }

}  // namespace griffin

#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <future>
#include <mutex>
#include <random>
#include <set>
#include <vector>

#include "core/cpu.h"
#include "core/fail.h"
#include "griffin/threads.h"
#include "support/devices.h"
#include "threads.h"

namespace griffin::core {
namespace {

using Workers = test::ThreadsTest;

/// ThreadSanitizer does not see libgomp's barriers, and reports races in any parallel region.
class WorkersBesideOpenMp : public test::ThreadsTest {
#ifdef __SANITIZE_THREAD__
  void SetUp() override { GTEST_SKIP(); }
#endif
};

bool runs_each_once(int workers) {
  std::vector<int> runs(workers);
  run_workers(workers, [&](int worker) { ++runs.at(worker); });
  return runs == std::vector<int>(workers, 1);
}

/// Returns only if that many threads take part.
void gather(
    int threads, const std::function<void()>& then = [] {}) {
  std::atomic<int> arrived = 0;
  run_workers(threads, [&](int /*worker*/) {
    test::meet(arrived, threads);
    then();
  });
}

TEST_F(Workers, EachRunsOnceEvenIfThereAreMoreThanThreads) {
  for (const int workers : {0, 1, 2, kThreads, 3 * kThreads + 1}) {
    EXPECT_TRUE(runs_each_once(workers)) << workers;
  }
}

TEST_F(Workers, ASetCountHoldsHereAndOnNewThreadsButLeavesOpenMpAlone) {
  std::promise<void> has_called;
  std::promise<void> is_set;
  auto earlier = std::async(std::launch::async, [&] {
    const int before = num_threads();
    has_called.set_value();
    is_set.get_future().wait();
    return num_threads() - before;
  });
  has_called.get_future().wait();
  set_num_threads(kThreads + 1);
  is_set.set_value();
  EXPECT_EQ(earlier.get(), 0);
  EXPECT_EQ(std::async(std::launch::async, num_threads).get(), kThreads + 1);
  EXPECT_EQ(omp_get_max_threads(), kThreads);
  std::atomic<int> arrived = 0;
  run_workers(kThreads + 1, [&](int /*worker*/) { test::meet(arrived, kThreads + 1); });

  EXPECT_THROW(set_num_threads(-1), Error);
  EXPECT_THROW(set_num_threads(kMostThreads + 1), Error);
  set_num_threads(0);
  EXPECT_EQ(num_threads(), kThreads);
}

TEST_F(Workers, FollowOpenMpsThreadCount) {
  for (const int threads : {5, 1, 2}) {
    omp_set_num_threads(threads);
    EXPECT_EQ(cpu_threads(), threads);
    std::mutex mutex;
    std::set<std::thread::id> seen;
    std::atomic<int> arrived = 0;
    run_workers(20, [&](int /*worker*/) {
      test::meet(arrived, threads);
      const std::lock_guard lock(mutex);
      seen.insert(std::this_thread::get_id());
    });
    EXPECT_EQ(seen.size(), threads);
  }
}

TEST_F(Workers, AnExceptionReachesTheCaller) {
  const auto work = [](int worker) {
    if (worker == 2) fail("op", "worker {} failed", worker);
  };
  EXPECT_THAT([&] { run_workers(4, work); }, test::fails_with("op: worker 2 failed"));
  EXPECT_EQ(cpu_threads(), kThreads);
  EXPECT_TRUE(runs_each_once(4));
}

TEST_F(Workers, MayNest) {
  std::atomic<int> right = 0;
  gather(kThreads, [&] { right += runs_each_once(7) ? 1 : 0; });
  EXPECT_EQ(right, kThreads);
}

TEST_F(WorkersBesideOpenMp, StayOnTheCallersThreadInAParallelRegion) {
  std::atomic<int> strays = 0;
#pragma omp parallel
  run_workers(kThreads, [&strays, caller = std::this_thread::get_id()](int /*worker*/) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));  // A helper would start by now.
    if (std::this_thread::get_id() != caller) ++strays;
  });
  EXPECT_EQ(strays, 0);
}

TEST_F(Workers, ServeSeveralCallersWhetherSpinningOrAsleep) {
  std::vector<std::jthread> callers;
  for (int seed = 0; seed < 3; ++seed) {
    callers.emplace_back([seed] {
      omp_set_num_threads(kThreads);
      std::mt19937 random(seed);
      for (int call = 0; call < 2000; ++call) {
        ASSERT_TRUE(runs_each_once(static_cast<int>(random() % 9)));
        if (call % 100 != 0) continue;
        std::this_thread::sleep_for(std::chrono::microseconds(random() % 4000));
        gather(2 + static_cast<int>(random() % 3));
      }
    });
  }
}

TEST_F(WorkersBesideOpenMp, WorkInAChildForkedAfterBothHaveRun) {
  gather(kThreads);
  std::atomic<int> openmp_threads = 0;
#pragma omp parallel
  ++openmp_threads;
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    gather(kThreads);
    _exit(runs_each_once(9) ? 0 : 1);
  }
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}

bool runs_in_openmp_region() {
  std::atomic<int> level = 0;
  run_workers(2, [&](int /*worker*/) { level = omp_get_level(); });
  return level > 0;
}

/// As an application's loop would, whether or not OpenMP's threads spin afterwards.
void keep_team_busy() {
#pragma omp parallel
  for (const double end = omp_get_wtime() + 0.01; omp_get_wtime() < end;) {
  }
}

/// Whether the team is borrowed within that many turns of `between` and a call.
bool borrows_within(int turns, void (*between)()) {
  for (; turns > 0; --turns) {
    between();
    if (runs_in_openmp_region()) return true;
  }
  return false;
}

TEST_F(WorkersBesideOpenMp, BorrowABusyTeamAndGiveItBack) {
  ASSERT_TRUE(borrows_within(10'000, keep_team_busy));
  for (const int workers : {2, kThreads, 3 * kThreads + 1}) EXPECT_TRUE(runs_each_once(workers));
  gather(kThreads, [] { EXPECT_TRUE(runs_each_once(3)); });
  EXPECT_THAT([] { run_workers(kThreads, [](int /*worker*/) { fail("op", "it failed"); }); },
              test::fails_with("it failed"));
  while (runs_in_openmp_region()) std::this_thread::sleep_for(std::chrono::milliseconds(10));
}

TEST_F(WorkersBesideOpenMp, NeverBorrowInAForkedChild) {
  ASSERT_TRUE(borrows_within(10'000, keep_team_busy));
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    // As busy and as many as a team, which the child believes that it still has.
    for (int i = 0; i < kThreads; ++i) {
      std::thread([] {
        while (true) sched_yield();
      }).detach();
    }
    _exit(borrows_within(20, [] { usleep(10'000); }) ? 1 : 0);
  }
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}

int allowed_cpus() {
  cpu_set_t mask;
  return sched_getaffinity(0, sizeof(mask), &mask) == 0 ? CPU_COUNT(&mask) : 0;
}

/// Exits with the number of CPUs that a helper may use, less the number of places.
[[noreturn]] void compare_helper_with_places() {
  std::atomic<int> most = 0;
  const std::thread::id caller = std::this_thread::get_id();
  gather(2, [&] {
    if (std::this_thread::get_id() != caller) most = allowed_cpus();
  });
  _exit(most - omp_get_num_places());
}

TEST_F(Workers, AreNotConfinedToTheCoreThatOpenMpBindsTheCallerTo) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // A new process, which reads the variables.
  setenv("OMP_PROC_BIND", "true", 1);
  setenv("OMP_PLACES", "threads", 1);
  EXPECT_EXIT(compare_helper_with_places(), testing::ExitedWithCode(0), "");
  unsetenv("OMP_PROC_BIND");
  unsetenv("OMP_PLACES");
}

}  // namespace
}  // namespace griffin::core

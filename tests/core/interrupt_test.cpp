#include "core/interrupt.h"

#include <condition_variable>
#include <mutex>

#include "core/cpu.h"
#include "core/work_queue.h"
#include "threads.h"

namespace griffin::core {
namespace {

[[noreturn]] void work_until_interrupted() {
  while (true) {
    check_interrupt();
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

class Interrupts : public test::ThreadsTest {
 protected:
  /// Interrupts at the second poll.
  std::function<bool()> poll() {
    return [this, caller = std::this_thread::get_id()] {
      EXPECT_EQ(std::this_thread::get_id(), caller);
      return ++polls_ == 2;
    };
  }

  int polls_ = 0;
};

TEST_F(Interrupts, LastUntilTheScopeEnds) {
  {
    const InterruptScope scope(poll());
    check_interrupt();
    EXPECT_EQ(polls_, 0);
    EXPECT_THROW(work_until_interrupted(), Interrupted);
    EXPECT_THROW(check_interrupt(), Interrupted);
    EXPECT_TRUE(scope.is_interrupted());
    EXPECT_EQ(polls_, 2);
    std::jthread([] { EXPECT_FALSE(poll_interrupt()); }).join();
  }
  EXPECT_FALSE(poll_interrupt());
}

TEST_F(Interrupts, ReachHelpersWhileTheCallerWaitsForThem) {
  const InterruptScope scope(poll());
  std::atomic<int> arrived = 0;
  const auto work = [&](int worker) {
    test::meet(arrived, kThreads);
    if (worker > 0) work_until_interrupted();
  };
  EXPECT_THROW(run_workers(kThreads, work), Interrupted);
}

TEST_F(Interrupts, AreThrownEvenIfNoWorkerChecks) {
  const InterruptScope scope(poll());
  std::atomic<int> arrived = 0;
  const auto work = [&](int worker) {
    test::meet(arrived, 2);
    while (worker > 0 && !scope.is_interrupted()) std::this_thread::yield();
  };
  EXPECT_THROW(run_workers(2, work), Interrupted);
}

TEST_F(Interrupts, AreNoFailureOfAWorker) {
  const Worker endless{.name = "endless", .start = [] {
                         return [](Range /*chunk*/) {
                           run_workers(2, [](int /*worker*/) { work_until_interrupted(); });
                         };
                       }};
  const Worker quick{.name = "quick", .start = [] { return [](Range /*chunk*/) {}; }};
  const InterruptScope scope(poll());
  testing::internal::CaptureStderr();
  EXPECT_THROW(share_work(10, {endless, quick}), Interrupted);
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST_F(Interrupts, ThePollMayMakeCallsOfItsOwn) {
  std::atomic<int> nested_runs = 0;
  const InterruptScope scope([&] {
    run_workers(3, [&](int /*worker*/) {
      check_interrupt();
      ++nested_runs;
    });
    return true;
  });
  EXPECT_THROW(run_workers(kThreads, [](int /*worker*/) { work_until_interrupted(); }),
               Interrupted);
  EXPECT_EQ(nested_runs, 3);
}

TEST_F(Interrupts, EndAWaitAndArePolledWithoutItsLock) {
  std::mutex mutex;
  std::condition_variable never;
  std::unique_lock lock(mutex);
  const InterruptScope scope([&] {
    EXPECT_FALSE(lock.owns_lock());
    return true;
  });
  EXPECT_THROW(wait_or_interrupt(never, lock, [] { return false; }), Interrupted);
  EXPECT_TRUE(lock.owns_lock());
}

}  // namespace
}  // namespace griffin::core

#include <algorithm>
#include <future>
#include <memory>
#include <vector>

#include "core/fail.h"
#include "core/partition.h"
#include "core/work_queue.h"
#include "support/devices.h"

namespace griffin::core {
namespace {

void expect_fair_shares(std::int64_t total, int workers, std::int64_t granule) {
  SCOPED_TRACE(fmt::format("{} items, {} workers, granule {}", total, workers, granule));
  std::int64_t covered = 0;
  std::vector<std::int64_t> granules;
  for (int worker = 0; worker < workers; ++worker) {
    const Range share = share_of(total, workers, worker, granule);
    EXPECT_EQ(share.begin, covered);
    EXPECT_TRUE(share.begin % granule == 0 || share.size() == 0);
    covered = share.end;
    granules.push_back(ceil_div(share.size(), granule));
  }
  EXPECT_EQ(covered, total);
  const auto [least, most] = std::minmax_element(granules.begin(), granules.end());
  EXPECT_LE(*most - *least, 1);
}

TEST(Partition, SharesCoverEverythingOnceAndEvenly) {
  for (const std::int64_t total : {0L, 1L, 31L, 32L, 33L, 3973L, 1L << 60}) {
    for (const int workers : {1, 2, 7, 132}) {
      for (const std::int64_t granule : {1, 6, 32}) expect_fair_shares(total, workers, granule);
    }
  }
}

TEST(Partition, SmallJobsGetFewWorkers) {
  EXPECT_EQ(workers_for(0, 100, 8), 1);
  EXPECT_EQ(workers_for(299, 100, 8), 2);
  EXPECT_EQ(workers_for(1L << 50, 100, 8), 8);
}

TEST(Partition, RoundsUp) {
  EXPECT_EQ(round_up(0, 8), 0);
  EXPECT_EQ(round_up(8, 8), 8);
  EXPECT_EQ(round_up(9, 8), 16);
}

/// Writes `mark` over its chunks, and fails after `good_chunks` of them.
Worker marker(std::vector<int>& items, int mark, int good_chunks = 1 << 30) {
  return {.name = fmt::format("marker {}", mark),
          .least_chunk = 3,
          .largest_chunk = 10,
          .start = [&items, mark, good_chunks] {
            return [&items, mark, left = good_chunks](Range chunk) mutable {
              std::fill(items.begin() + chunk.begin, items.begin() + chunk.end, mark);
              if (left-- == 0) fail("marker", "number {} broke", mark);
            };
          }};
}

TEST(WorkQueue, GivesEachItemToOneWorker) {
  for (const int total : {0, 1, 2, 3, 1000}) {
    std::vector<int> items(total);
    const auto outcomes = share_work(total, {marker(items, 1), marker(items, 2), marker(items, 3)});
    for (int worker = 0; worker < 3; ++worker) {
      EXPECT_EQ(outcomes[worker].items, std::count(items.begin(), items.end(), worker + 1));
      EXPECT_EQ(outcomes[worker].items > 0, worker < total);
    }
    EXPECT_THAT(items, testing::Each(testing::Ne(0)));
  }
}

TEST(WorkQueue, RedoesEveryChunkOfAWorkerThatFailsLater) {
  std::vector<int> items(1000);
  std::promise<void> gone;
  Worker flaky = marker(items, 1, 5);
  flaky.start = [&, start = flaky.start] {
    const std::shared_ptr<void> at_exit(nullptr, [&](void* /*unused*/) { gone.set_value(); });
    return [at_exit, work = start()](Range chunk) { work(chunk); };
  };
  Worker late = marker(items, 2);
  late.start = [&, start = late.start] {
    gone.get_future().wait();
    return start();
  };
  testing::internal::CaptureStderr();
  const auto outcomes = share_work(1000, {flaky, late});
  EXPECT_EQ(testing::internal::GetCapturedStderr(),
            "griffin: warning: worker 0 (marker 1) failed, so the others take over its chunks: "
            "marker: number 1 broke\n");
  EXPECT_THAT(items, testing::Each(2));
  EXPECT_THAT(outcomes,
              testing::ElementsAre(testing::FieldsAre(0, true), testing::FieldsAre(1000, false)));
}

TEST(WorkQueue, ThrowsWhenNoWorkerIsLeft) {
  std::vector<int> items(100);
  Worker stillborn = marker(items, 1);
  stillborn.start = []() -> std::function<void(Range)> { fail("marker", "it broke"); };
  const std::vector<Worker> workers{stillborn, marker(items, 2, 2)};
  EXPECT_THAT([&] { share_work(100, workers); }, test::fails_with("broke"));
}

}  // namespace
}  // namespace griffin::core

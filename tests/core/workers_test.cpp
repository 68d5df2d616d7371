#include <algorithm>
#include <vector>

#include "core/cpu.h"
#include "core/fail.h"
#include "core/partition.h"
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

TEST(Workers, EachRunsOnceEvenIfThereAreMoreThanThreads) {
  for (const int workers : {0, 1, 2, 3 * cpu_threads() + 1}) {
    std::vector<int> runs(workers);
    run_workers(workers, [&](int worker) { ++runs.at(worker); });
    EXPECT_EQ(runs, std::vector<int>(workers, 1));
  }
}

TEST(Workers, AnExceptionReachesTheCaller) {
  const auto work = [](int worker) {
    if (worker == 2) fail("op", "worker {} failed", worker);
  };
  EXPECT_THAT([&] { run_workers(4, work); }, test::fails_with("op: worker 2 failed"));
}

}  // namespace
}  // namespace griffin::core

#include "ec/run/plan.h"

#include "ec/run/table.h"
#include "support/devices.h"

namespace griffin::ec {
namespace {

using test::fails_with;

constexpr std::int64_t kMiB = 1 << 20;
constexpr std::int64_t kGiB = 1 << 30;

Request on_gpu(std::int64_t rows, TableOptions options = {}, std::int64_t free = kUnlimited) {
  return {.operation = "test",
          .device = Device::cuda(),
          .rows = rows,
          .options = options,
          .scratch = {.least = kMiB, .best = 256 * kMiB},
          .free_memory = free};
}

/// Small enough that `allocate_plan` asks the machine nothing.
Request on_cpu(std::int64_t rows, TableOptions options = {}) {
  return {.operation = "test",
          .device = Device::cpu(),
          .rows = rows,
          .options = options,
          .scratch = {.least = 1000, .best = 100'000}};
}

TEST(EcPlan, WidensTheWindowWithTheRowsAndPicksTheFastest) {
  for (const auto make : {+[](std::int64_t rows) { return on_gpu(rows); },
                          +[](std::int64_t rows) { return on_cpu(rows); }}) {
    int previous = 0;
    for (std::int64_t rows = 1; rows <= std::int64_t{1} << 40; rows *= 2) {
      const Request request = make(rows);
      const Plan plan = make_plan(request);
      EXPECT_GE(plan.window, previous);
      EXPECT_EQ(plan.scratch, request.scratch.best);
      for (int other = kNarrowestWindow; other <= kWidestWindow; ++other) {
        EXPECT_LE(estimate_seconds(request.device, plan.window, rows),
                  estimate_seconds(request.device, other, rows));
      }
      previous = plan.window;
    }
    EXPECT_EQ(previous, kWidestWindow);
  }
}

TEST(EcPlan, GivesTheSizeOfATable) {
  EXPECT_EQ(table_size(4), 64 * 8 * 64);
  EXPECT_EQ(table_size(16), 16 * 32768 * 64);
  EXPECT_THAT([] { table_size(0); }, fails_with("window is 0, but must be from 4 to 26"));
  EXPECT_THAT([] { table_size(27); }, fails_with("window is 27"));
}

TEST(EcPlan, CountsTheTimeToBuild) {
  EXPECT_LT(make_plan(on_gpu(10'000)).table_size(), 4 * kMiB);
  EXPECT_LT(make_plan(on_gpu(kMiB)).table_size(), 256 * kMiB);
  for (const int rows : {1, 100, 1000}) EXPECT_EQ(make_plan(on_cpu(rows)).window, kResidentWindow);
}

TEST(EcPlan, StepsDownForAnEightGigabyteCard) {
  const Plan plan = make_plan(on_gpu(100 * kGiB, {}, 7500 * kMiB));
  EXPECT_EQ(plan, (Plan{24, 256 * kMiB}));
  EXPECT_EQ(make_plan(on_gpu(100 * kGiB, {}, 3 * kGiB)).window, 22);
}

TEST(EcPlan, KeepsTableAndScratchWithinEveryCapAndTheFreeMemory) {
  for (std::int64_t limit = 2 * kMiB; limit < 64 * kGiB; limit += limit / 7) {
    for (const Request& request :
         {on_gpu(100 * kGiB, {.max_memory = limit}), on_gpu(100 * kGiB, {}, limit)}) {
      const Plan plan = make_plan(request);
      EXPECT_LE(plan.table_size() + plan.scratch, limit);
      EXPECT_GE(plan.scratch, std::clamp(limit / 5, kMiB, 256 * kMiB));
    }
  }
}

TEST(EcPlan, StillTriesTheSmallestPlanWhenNothingSeemsFree) {
  EXPECT_EQ(make_plan(on_gpu(kGiB, {}, 0)), (Plan{kNarrowestWindow, kMiB}));
}

TEST(EcPlan, ShrinksTheScratchBesideATableThatIsFixed) {
  const std::int64_t table = table_bytes(WindowLayout(16));
  EXPECT_EQ(make_plan(on_gpu(1, {.window = 16, .max_memory = table + kMiB})), (Plan{16, kMiB}));
  Request given = on_gpu(kGiB, {.max_memory = table + 3 * kMiB});
  given.given_table = table;
  EXPECT_EQ(make_plan(given), (Plan{0, 3 * kMiB}));
}

TEST(EcPlan, SaysWhatACapIsTooSmallFor) {
  EXPECT_THAT([] { make_plan(on_gpu(1, {.window = 16, .max_memory = 32 * kMiB})); },
              fails_with("test: max_memory is 33554432 bytes, but it takes 33554432 bytes for the "
                         "table for window 16 and 1048576 bytes of scratch"));
  EXPECT_THAT([] { make_plan(on_gpu(1, {.max_memory = 1})); },
              fails_with("32768 bytes for the smallest table"));
}

auto allocator_with(std::int64_t bytes) {
  return [bytes](const Plan& plan) {
    if (plan.table_size() + plan.scratch > bytes) throw Error("out of memory");
  };
}

TEST(EcPlan, StepsDownWhenAnAllocationIsRefused) {
  const Request request = on_cpu(30'000);
  ASSERT_GT(make_plan(request).table_size(), kMiB);
  const Plan plan = allocate_plan(request, allocator_with(kMiB));
  EXPECT_LE(plan.table_size() + plan.scratch, kMiB);
  EXPECT_GT(plan.window, kNarrowestWindow);
}

TEST(EcPlan, ReportsARefusalThatNoSmallerPlanAvoids) {
  EXPECT_THAT([] { allocate_plan(on_cpu(1), allocator_with(100)); }, fails_with("out of memory"));
  EXPECT_THAT([] { allocate_plan(on_cpu(1, {.window = 13}), allocator_with(kMiB)); },
              fails_with("out of memory (the table for window 13 takes"));
}

}  // namespace
}  // namespace griffin::ec

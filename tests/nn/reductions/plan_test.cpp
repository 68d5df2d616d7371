#include "nn/reductions/plan.h"

#include <gtest/gtest.h>

#include <bit>

#include "nn/dense/gemm.h"

namespace griffin::nn::reductions {
namespace {

constexpr int kProcessors = 132;

TEST(ReductionPlan, CpuThreadsGrowWithTheWorkButNeverShareARow) {
  EXPECT_EQ(cpu_workers(0, 768, 16), 1);
  EXPECT_EQ(cpu_workers(8, 768, 16), 1);
  EXPECT_EQ(cpu_workers(16, 4096, 16), 4);
  EXPECT_EQ(cpu_workers(3, 1 << 20, 16), 3);
  EXPECT_EQ(cpu_workers(1 << 20, 4096, 16), 16);
}

TEST(ReductionPlan, PrefetchedRowsTakeASixteenthOfL2) {
  float x = 0;
  Rows job{.function = RowFunction::rms_norm,
           .x = {&x, DType::float32, 9, 1024},
           .out = {},
           .l2_cache = 64 << 20};
  EXPECT_EQ(rows_to_prefetch(job), 1024);
  job.residual = job.x;
  EXPECT_EQ(rows_to_prefetch(job), 512);
  job.x.columns = 1 << 20;
  EXPECT_EQ(rows_to_prefetch(job), 0);
}

TEST(ReductionPlan, OnlyAHugeFreshFloat32ResultPassesTheCaches) {
  float x = 0;
  float other = 0;
  const auto passes = [&](DType dtype, std::int64_t rows, float* out) {
    return writes_past_caches(
        {RowFunction::rms_norm, {&x, dtype, rows, 768}, {out, dtype, rows, 768}});
  };
  EXPECT_TRUE(passes(DType::float32, 1 << 16, &other));
  EXPECT_FALSE(passes(DType::float32, 512, &other));
  EXPECT_FALSE(passes(DType::float32, 1 << 16, &x));
  EXPECT_FALSE(passes(DType::bfloat16, 1 << 16, &other));
}

void check_plan(std::int64_t rows, std::int64_t columns, DType dtype) {
  const std::int64_t pack = kVectorBytes / element_size(dtype);
  const RowPlan plan = plan_rows(rows, columns, dtype, kProcessors);
  const int threads = plan.row_threads * plan.block_rows;
  EXPECT_TRUE(threads % 32 == 0 && threads <= kMostRowThreads) << columns;
  EXPECT_TRUE(plan.row_threads <= 32 ? std::has_single_bit<unsigned>(plan.row_threads)
                                     : plan.block_rows == 1)
      << columns;
  EXPECT_EQ(plan.blocks, core::ceil_div(rows, plan.block_rows));
  EXPECT_EQ(plan.access == RowAccess::unpacked, columns % pack != 0);
  EXPECT_EQ(plan.access == RowAccess::held,
            columns % pack == 0 && columns <= plan.row_threads * kRowPacks * pack)
      << columns;
}

TEST(ReductionPlan, EveryRowPlanIsOneThatTheKernelsCanRun) {
  for (const DType dtype : {DType::float32, DType::bfloat16}) {
    for (std::int64_t columns = 1; columns < 40000; ++columns) {
      check_plan(1, columns, dtype);
      check_plan(1001, columns, dtype);
    }
  }
}

TEST(ReductionPlan, FewRowsGetMoreThreadsEach) {
  EXPECT_EQ(plan_rows(1, 4096, DType::bfloat16, kProcessors).row_threads, 512);
  EXPECT_EQ(plan_rows(4096, 4096, DType::bfloat16, kProcessors).row_threads, 128);
  EXPECT_EQ(plan_rows(4096, 768, DType::bfloat16, kProcessors).row_threads, 32);
}

TEST(ReductionPlan, VarianceBlocksGrowFromOneToAFewWaves) {
  EXPECT_EQ(variance_blocks(0, DType::float32, kProcessors), 1);
  EXPECT_EQ(variance_blocks(8192, DType::float32, kProcessors), 1);
  int before = 1;
  for (std::int64_t count = 1; count < std::int64_t{1} << 40; count += count / 3 + 1) {
    const int blocks = variance_blocks(count, DType::float32, kProcessors);
    EXPECT_GE(blocks, before);
    before = blocks;
  }
  EXPECT_EQ(before % kProcessors, 0);
  EXPECT_LE(before, 64 * kProcessors);
}

}  // namespace
}  // namespace griffin::nn::reductions
